// npm install e2b@2.62.1
import { Sandbox } from "e2b";

const sandbox = await Sandbox.create();
await sandbox.files.write("/tmp/in", "written");
const { stdout } = await sandbox.commands.run("tr a-z A-Z </tmp/in >/tmp/out; printf ran");
console.log(stdout, await sandbox.files.read("/tmp/out"));
await sandbox.kill();
