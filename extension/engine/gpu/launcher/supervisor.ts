// The entry of a process that runs the launcher, and ends it once descriptor 3 closes. A job that is
// still queued reads no input, so nothing else would take it out of the queue when the editor is killed.
import { spawn } from 'node:child_process';
import { Socket } from 'node:net';

/** A running job ends by itself within this time, once its input has closed. */
const GRACE_MS = 3000;
const KILL_MS = 10_000;

const [command = '', ...args] = process.argv.slice(2);
const launcher = spawn(command, args, { stdio: 'inherit' });
launcher.on('error', ({ message }) => {
  console.error(`${command} cannot be started (${message}).`);
  process.exit(127);
});
launcher.on('exit', (code) => {
  // A script may have left the job running in the background.
  end();
  process.exit(code ?? 1);
});

let isEnding = false;
function end(): void {
  if (isEnding) return;
  isEnding = true;
  // The whole group is signalled, in case the launcher is a script. SIGKILL would leave srun's job behind.
  process.kill(-process.pid, 'SIGTERM');
  setTimeout(() => process.kill(-process.pid, 'SIGKILL'), KILL_MS);
}

process.on('SIGTERM', end);
new Socket({ fd: 3 })
  .on('error', () => undefined)
  .on('close', () => setTimeout(end, GRACE_MS))
  .resume();
