// npm install @vercel/sandbox@5.0.0
import { Sandbox } from "@vercel/sandbox";

const { VERCEL_API_URL, VERCEL_TOKEN, VERCEL_TEAM_ID, VERCEL_PROJECT_ID } = process.env;
const sandbox = await Sandbox.create({
  token: VERCEL_TOKEN,
  teamId: VERCEL_TEAM_ID,
  projectId: VERCEL_PROJECT_ID,
  fetch(url, options) {
    const { pathname, search } = new URL(url);
    return fetch(VERCEL_API_URL + pathname + search, options);
  },
});
await sandbox.writeFiles([{ path: "/tmp/in", content: "written" }]);
const done = await sandbox.runCommand("sh", ["-c", "tr a-z A-Z </tmp/in >/tmp/out; printf ran"]);
const printed = await done.stdout();
// The SDK checks the shape of each reply, and resumes the sandbox for the call that follows.
await sandbox.update({ ports: [3000], networkPolicy: { allow: ["a.test"] } });
await sandbox.extendTimeout(60_000);
await sandbox.snapshot({ expiration: 0 });
const content = await sandbox.readFileToBuffer({ path: "/tmp/out" });
await sandbox.stop();
await sandbox.listSnapshots();
await sandbox.delete();
console.log(printed, content.toString());
