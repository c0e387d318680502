# shellcheck shell=bash
afterwards() { grep -q 'Done\.' answers.jsonl; }
