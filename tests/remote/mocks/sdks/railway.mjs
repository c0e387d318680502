// npm install railway@3.16.0
import { Sandbox } from "railway";

const sandbox = await Sandbox.create();
await sandbox.files.write("/tmp/in", "written");
const { stdout } = await sandbox.execHttp("tr a-z A-Z </tmp/in >/tmp/out; printf ran");
console.log(stdout, await sandbox.files.read("/tmp/out"));
await sandbox.destroy();
