// Run with the variables that `sandfork serve` prints.
import assert from 'node:assert/strict'
import { mkdirSync, writeFileSync } from 'node:fs'
import http from 'node:http'
import { test } from 'node:test'
import { setTimeout as sleep } from 'node:timers/promises'
import { CommandExitError, FileNotFoundError, Sandbox, Template, TimeoutError, waitForFile } from 'e2b'

assert.match(process.env.E2B_API_URL, /^http:\/\/127\.0\.0\.1:/)

const output = async (sandbox, command, options) => (await sandbox.commands.run(command, options)).stdout
async function eventually(condition) {
  for (let tries = 0; !(await condition()); await sleep(20)) assert.ok(++tries < 3000)
}
function withSandbox(name, body, options = {}) {
  test(name, async (context) => {
    const sandbox = await Sandbox.create(options)
    await body(sandbox, context).finally(() => sandbox.kill())
  })
}

withSandbox('commands', async (sandbox) => {
  assert.equal(await output(sandbox, 'echo $USER $PWD $A $B', { envs: { B: 'é' } }), 'user /home/user a é\n')
  assert.equal(await output(sandbox, 'id -un; pwd', { user: 'root' }), 'root\n/root\n')
  assert.equal((await output(sandbox, 'yes | head -c 20000000')).length, 20_000_000)
  const failure = await sandbox.commands.run('echo no >&2; exit 3').catch((error) => error)
  assert.ok(failure instanceof CommandExitError)
  assert.deepEqual([failure.exitCode, failure.stderr], [3, 'no\n'])
  await assert.rejects(sandbox.commands.run('sleep 100', { timeoutMs: 300 }), TimeoutError)
  await eventually(async () => (await sandbox.commands.list()).length === 0)
  await assert.rejects(sandbox.commands.run('true', { cwd: '/missing' }), /missing/)
  await assert.rejects(sandbox.commands.run('true', { user: 'nobody-here' }), /nobody-here/)
}, { envs: { A: 'a' } })

withSandbox('stdin, reconnection and signals', async (sandbox) => {
  const first = await sandbox.commands.run('echo old; cat', { background: true, stdin: true, cwd: '/tmp' })
  await eventually(() => first.stdout === 'old\n')
  await first.disconnect()
  const [listed] = await sandbox.commands.list()
  assert.deepEqual([listed.pid, listed.cwd, listed.args.at(-1)], [first.pid, '/tmp', 'echo old; cat'])
  const again = await sandbox.commands.connect(first.pid)
  await sandbox.commands.sendStdin(first.pid, 'new\n')
  await sandbox.commands.closeStdin(first.pid)
  assert.equal((await again.wait()).stdout, 'new\n')

  const sleeper = await sandbox.commands.run('sleep 100', { background: true })
  assert.equal(await sleeper.kill(), true)
  await assert.rejects(sleeper.wait(), /killed/)
  assert.equal(await sleeper.kill(), false)
})

withSandbox('a stream of input', async (sandbox, context) => {
  if (!sandbox.commands.streamInput) return context.skip('this SDK has no streamInput')
  const reader = await sandbox.commands.run('head -n 2', { background: true, stdin: true })
  const input = sandbox.commands.streamInput(reader.pid)
  for (const line of ['a\n', 'b\n']) await input.send(line)
  assert.equal((await reader.wait()).stdout, 'a\nb\n')
  await input.close()
})

withSandbox('terminals', async (sandbox) => {
  let screen = ''
  const first = await sandbox.pty.create({ cols: 80, rows: 24, onData: () => {} })
  await first.disconnect()
  const shell = await sandbox.pty.connect(first.pid, { onData: (bytes) => (screen += Buffer.from(bytes)) })
  await sandbox.pty.resize(shell.pid, { cols: 101, rows: 31 })
  await sandbox.pty.sendInput(shell.pid, Buffer.from('stty size; exit\n'))
  await shell.wait()
  assert.match(screen, /31 101/)
})

withSandbox('files', async ({ files, commands }) => {
  const bytes = Uint8Array.from({ length: 3_000_000 }, (_, index) => index * 7)
  for (const options of [{}, { gzip: true }, { useOctetStream: true }]) {
    await files.write('deep/a "b" é%20+', bytes.buffer, { ...options, metadata: { kind: 'test' } })
    assert.deepEqual(await files.read('~/deep/a "b" é%20+', { format: 'bytes' }), bytes)
  }
  const moved = await files.rename('deep/a "b" é%20+', 'deep/er/c')
  assert.deepEqual([moved.path, moved.size, moved.owner, moved.permissions, moved.metadata],
    ['/home/user/deep/er/c', 3_000_000, 'user', '-rw-r--r--', { kind: 'test' }])
  await files.write([{ path: 'deep/one "1"', data: '' }, { path: '/opt/two', data: '2' }])
  assert.equal(await files.read('deep/one "1"'), '')
  assert.deepEqual((await files.list('deep', { depth: 2 })).map((entry) => entry.name), ['er', 'c', 'one "1"'])
  await files.write('mine', 'x', { user: 'root' })
  assert.equal((await files.getInfo('/root/mine')).owner, 'root')
  await commands.run('ln -s deep/er link')
  assert.equal((await files.getInfo('link')).symlinkTarget, '/home/user/deep/er')
  assert.deepEqual([await files.makeDir('new'), await files.makeDir('new')], [true, false])
  await files.remove('deep')
  assert.equal(await files.exists('deep'), false)
  await assert.rejects(files.read('deep/er/c'), FileNotFoundError)
})

withSandbox('watching', async ({ files, commands }) => {
  const seen = []
  await files.makeDir('seen')
  const watch = await files.watchDir('seen', (event) => seen.push(`${event.type} ${event.name}`), { recursive: true })
  await files.write('seen/a', 'x')
  await commands.run('rm seen/a')
  await eventually(() => seen.length >= 3)
  await watch.stop()
  assert.deepEqual(seen, ['create a', 'write a', 'remove a'])
})

withSandbox('signed URLs', async (sandbox) => {
  const body = new FormData()
  body.append('file', new Blob(['signed']), 'ignored')
  const upload = await sandbox.uploadUrl('a b', { useSignatureExpiration: 60 })
  assert.equal((await fetch(upload, { method: 'POST', body })).status, 200)
  const download = await sandbox.downloadUrl('a b')
  assert.equal(await (await fetch(download)).text(), 'signed')
  const expired = await sandbox.downloadUrl('a b', { useSignatureExpiration: -10 })
  for (const url of [upload, expired, download.replace('path=a', 'path=c'), download + '&username=root'])
    assert.equal((await fetch(url)).status, 401, url)
})

withSandbox('ports', async (sandbox) => {
  await sandbox.files.write('page', 'hello')
  await sandbox.commands.run('python3 -m http.server 8000', { background: true })
  const get = () => new Promise((resolve) => http.get(`${process.env.E2B_API_URL}/page`,
    { headers: { host: sandbox.getHost(8000) } }, async (reply) => resolve((await reply.toArray()).join(''))))
  await eventually(async () => (await get()) === 'hello')
})

withSandbox('pausing keeps processes, unless told not to', async (sandbox) => {
  await sandbox.commands.run('sleep 100', { background: true }).then((handle) => handle.disconnect())
  for (const [options, processes] of [[{}, 1], [{ keepMemory: false }, 0]]) {
    assert.deepEqual([await sandbox.pause(options), await sandbox.pause()], [true, false])
    assert.equal(await sandbox.isRunning(), false)
    await sandbox.connect()
    assert.equal((await sandbox.commands.list()).length, processes)
  }
})

withSandbox('timeouts and metrics', async (sandbox) => {
  const [sample] = await sandbox.getMetrics()
  assert.ok(sample.memUsed > 0 && sample.memUsed < sample.memTotal)
  const command = await sandbox.commands.run('sleep 100', { background: true })
  await sandbox.setTimeout(1000)
  await assert.rejects(command.wait(), /killed or reached its end of life/)
  assert.equal(await sandbox.kill(), false)
})

withSandbox('a use resumes it if that was asked for', async (sandbox) => {
  await sandbox.setTimeout(1000)
  await eventually(async () => (await sandbox.getInfo()).state === 'paused')
  assert.equal(await output(sandbox, 'echo awake'), 'awake\n')
}, { lifecycle: { onTimeout: 'pause', autoResume: true } })

withSandbox('snapshots, forks and listing', async (sandbox) => {
  await sandbox.files.write('state', 'saved')
  const { snapshotId } = await sandbox.createSnapshot({ name: 'mine' })
  const copies = [await Sandbox.create('mine'), ...(await sandbox.fork({ count: 2 }))]
  for (const copy of copies) assert.equal(await output(copy, 'cat state'), 'saved')
  await copies[2].pause()
  const ids = async (query) => {
    const found = []
    for (const pages = Sandbox.list({ query, limit: 2 }); pages.hasNext;) found.push(...(await pages.nextItems()))
    return found.map((each) => each.sandboxId)
  }
  const [restored, running, paused] = copies.map((copy) => copy.sandboxId)
  assert.deepEqual(await ids({ metadata: { 'a b': 'c&d%' } }), [paused, running, sandbox.sandboxId])
  assert.deepEqual(await ids({ state: ['running'] }), [running, restored, sandbox.sandboxId])
  assert.deepEqual((await sandbox.listSnapshots().nextItems()).map((each) => each.snapshotId), [snapshotId])
  assert.deepEqual([await Sandbox.deleteSnapshot(snapshotId), await Sandbox.deleteSnapshot(snapshotId)], [true, false])
  await assert.rejects(Sandbox.create('mine'), /not found/)
  for (const copy of copies) await copy.kill()
}, { metadata: { 'a b': 'c&d%' } })

test('templates', async () => {
  mkdirSync('context/app/.hidden', { recursive: true })
  writeFileSync('context/app/.hidden/tool', 'echo from the tool')
  const recipe = (change = (each) => each) => change(Template({ fileContextPath: 'context' }).fromBaseImage()
    .setWorkdir('/srv/app').copy('app', '.').copy('app/.hidden/tool', '/opt/bin/', { mode: 0o755 })
    .setEnvs({ WHERE: '$LANG:more' })).runCmd('date +%N >built').setStartCmd('touch /tmp/up; sleep 100', waitForFile('/tmp/up'))
  const outputIn = async (name, command) => {
    const sandbox = await Sandbox.create(name)
    return output(sandbox, command).finally(() => sandbox.kill())
  }
  const stamp = async (template) => Template.build(template, 'app').then(() => outputIn('app', 'cat built'))
  const first = await stamp(recipe())
  assert.equal(await outputIn('app', 'echo $PWD $WHERE; /opt/bin/tool; stat -c %U .hidden/tool; pgrep -c sleep'),
    '/srv/app C.UTF-8:more\nfrom the tool\nuser\n1\n')
  assert.equal(await stamp(recipe()), first)
  const forced = await stamp(recipe((each) => each.skipCache()))
  assert.notEqual(forced, first)
  assert.equal(await stamp(recipe()), forced)

  await Template.build(Template().fromTemplate('app').setUser('root').runCmd('cp built again'), 'more:v1')
  await Template.assignTags('more:v1', 'stable')
  assert.equal(await outputIn('more:stable', 'cat again; id -un'), `${forced}root\n`)
  const lines = []
  await assert.rejects(Template.build(Template().fromBaseImage().runCmd('echo why; exit 7'), 'bad',
    { onBuildLogs: (entry) => lines.push(entry.message) }), /exited with 7/)
  assert.ok(lines.includes('why'))
  assert.deepEqual([await Template.exists('more'), await Template.exists('bad')], [true, false])
})
