// npm install @upstash/box@0.5.5
import { readFile, writeFile } from "node:fs/promises";
import { Box } from "@upstash/box";

// Upload and download are the routes that our client uses too.
const box = await Box.create();
await writeFile("in", "written");
await box.files.upload([{ path: "in", destination: "in" }]);
const { stdout } = await box.exec.command("mkdir made; tr a-z A-Z <in >made/out; printf ran");
await box.files.download({ folder: "made" });
console.log(stdout, await readFile("made/out", "utf8"));
await box.delete();
