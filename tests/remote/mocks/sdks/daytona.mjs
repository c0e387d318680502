// npm install @daytona/sdk@0.227.3
import { Daytona } from "@daytona/sdk";

await using daytona = new Daytona();
const sandbox = await daytona.create();
await sandbox.fs.uploadFile(Buffer.from("written"), "/tmp/in");
const { result } = await sandbox.process.executeCommand("tr a-z A-Z </tmp/in >/tmp/out; printf ran");
console.log(result, String(await sandbox.fs.downloadFile("/tmp/out")));
await sandbox.delete();
