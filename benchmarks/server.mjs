// Measures `sandfork serve` through E2B's JavaScript SDK: a create, a large upload, and a steady load.
//
// usage: node server.mjs SANDFORK SDK_FOLDER [SANDBOXES [SECONDS]]
import assert from 'node:assert/strict'
import { execFileSync, spawn } from 'node:child_process'
import { once } from 'node:events'
import fs from 'node:fs'
import { createRequire } from 'node:module'
import { createInterface } from 'node:readline'
import { setTimeout as sleep } from 'node:timers/promises'

const [sandfork, sdkFolder, count = 100, seconds = 300] = process.argv.slice(2)
const { Sandbox } = createRequire(`${sdkFolder}/`)('e2b')
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1]

const scratch = fs.mkdtempSync('/var/tmp/sandfork-server.')
const server = spawn(sandfork, ['serve', '--listen', '127.0.0.1:0', '--state', `${scratch}/state`], {
  stdio: ['ignore', 'pipe', fs.openSync(`${scratch}/log`, 'w')],
})
function mebibytes(field) {
  const status = fs.readFileSync(`/proc/${server.pid}/status`, 'utf8')
  return (status.match(`${field}:\\s*(\\d+)`)[1] / 1024).toFixed(1)
}

async function takeVariables() {
  let taken = 0
  for await (const line of createInterface(server.stdout)) {
    const [, name, value] = line.match(/^export (\w+)=(.*)/)
    process.env[name] = value
    if (++taken === 5) break
  }
  assert.match(process.env.E2B_API_URL, /^http:\/\/127\.0\.0\.1:/)
}

const live = new Set()
async function create() {
  const sandbox = await Sandbox.create({ timeoutMs: 1000 * seconds + 300_000 })
  live.add(sandbox)
  return sandbox
}
async function kill(sandbox) {
  live.delete(sandbox)
  await sandbox.kill()
}

function libraryCreates() {
  const words = 'bench interactive --variant true --trials 10 --parallel 1 --network allow-all --json'
  const output = execFileSync(sandfork, words.split(' '), { stdio: ['ignore', 'pipe', 'ignore'] })
  return JSON.parse(output).results[0].trials.map((trial) => trial.readings.create_ms_5)
}

async function measureCreate() {
  const sdk = []
  const library = []
  while (sdk.length < 60) {
    if (sdk.length % 20 === 0) library.push(...libraryCreates())
    const start = performance.now()
    const sandbox = await create()
    sdk.push(performance.now() - start)
    await kill(sandbox)
    await sleep(20)
  }
  console.log(`Create: ${median(sdk).toFixed(1)} ms; through the library, ${median(library).toFixed(1)} ms`)
}

async function measureUpload() {
  const sandbox = await create()
  execFileSync('sh', ['-c', 'head -c 1G /dev/urandom >file'], { cwd: scratch })
  const start = performance.now()
  await sandbox.files.write('file', await fs.openAsBlob(`${scratch}/file`), { requestTimeoutMs: 0 })
  const taken = (performance.now() - start) / 1000
  assert.equal((await sandbox.files.getInfo('file')).size, 2 ** 30)
  console.log(`Upload of 1 GiB: ${taken.toFixed(1)} s; the server's most memory, ${mebibytes('VmHWM')} MiB`)
  await kill(sandbox)
}

async function measureLoad() {
  const counter = 'n=0; while :; do echo $((n += 1)); sleep 1; done'
  const streams = []
  while (live.size < count) {
    const sandbox = await create()
    for (const _ of [1, 2]) streams.push(await sandbox.commands.run(counter, { background: true, timeoutMs: 0 }))
  }
  const sandboxes = [...live]
  const memory = []
  let calls = 0
  while (memory.length < 10) {
    for (const end = Date.now() + 100 * seconds; Date.now() < end; await sleep(20))
      assert.equal((await sandboxes[++calls % count].commands.run(`echo ${calls}`)).stdout, `${calls}\n`)
    memory.push(mebibytes('VmRSS'))
    console.error(`${10 * memory.length}%`)
  }
  for (const stream of streams) {
    const lines = stream.stdout.trim().split('\n').map(Number)
    assert.ok(lines.length > 0.9 * seconds && lines.every((line, index) => line === index + 1), 'a stream has a gap')
    await stream.disconnect()
  }
  console.log(`${count} sandboxes, ${streams.length} streams and ${calls} commands in ${seconds} s, with no error`)
  console.log(`The server's memory after each tenth: ${memory.join(', ')} MiB`)
}

try {
  await takeVariables()
  await measureCreate()
  await measureUpload()
  await measureLoad()
} finally {
  for (const sandbox of live) await kill(sandbox)
  server.kill()
  await once(server, 'exit')
  fs.rmSync(scratch, { recursive: true })
}
