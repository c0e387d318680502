// One persistent sandbox for each chat, through E2B's own SDK. See docs/guides/serve.md.
//
//   node harness.mts chat-17 'echo hello >note'
//   node harness.mts chat-17 'cat note'
import { CommandExitError, Sandbox } from 'e2b'

const [session, command]: string[] = process.argv.slice(2)
if (!process.env.E2B_API_URL || !command) {
  console.error('usage: harness.mts SESSION COMMAND, with the variables that `sandfork serve` prints')
  process.exit(2)
}

// The first call copies the project's template. Later calls get the same sandbox, with its files.
// When the time is up it stops, and loses nothing; only `kill` deletes it.
const sandbox: Sandbox = await Sandbox.create({
  metadata: { 'sandfork.session': session },
  timeoutMs: 60_000,
})
try {
  await sandbox.commands.run(command, {
    onStdout: (text: string) => void process.stdout.write(text),
    onStderr: (text: string) => void process.stderr.write(text),
  })
} catch (error) {
  if (!(error instanceof CommandExitError)) throw error
  process.exitCode = error.exitCode
}
