import { execFileSync, spawn, type ChildProcess } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, join } from 'node:path';
import { vi } from 'vitest';
import { slurmFolders } from '../../scripts/requirements';

const configurationIn = (folder: string) => `ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/pgid
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1
KillWait=2
TaskProlog=${folder}/prolog
StateSaveLocation=${folder}/state
SlurmdSpoolDir=${folder}/spool
SlurmctldPidFile=${folder}/slurmctld.pid
SlurmdPidFile=${folder}/slurmd.pid
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2
PartitionName=main Nodes=localhost Default=YES State=UP
`;

const START =
  'ip link set lo up && ip addr add 127.0.0.2/8 dev lo && hostname localhost && (slurmctld -D & slurmd -D)';

/**
 * A real Slurm with one node, and room for two jobs. It asks for no credentials, so it listens in a
 * network of its own, which only the commands on `environment`'s PATH enter.
 */
export class Slurm {
  private readonly folder = mkdtempSync(join(tmpdir(), 'kernel-lens-slurm-'));
  readonly environment = {
    SLURM_CONF: join(this.folder, 'slurm.conf'),
    PATH: [join(this.folder, 'bin'), process.env.PATH, ...slurmFolders].join(delimiter),
  };
  private daemons?: ChildProcess;
  log = '';

  async start(): Promise<void> {
    const { folder, environment } = this;
    for (const name of ['bin', 'state', 'spool']) mkdirSync(join(folder, name));
    writeFileSync(environment.SLURM_CONF, configurationIn(folder));
    // It hands out the GPU, as the gres plugin would, and greets on standard output, as some sites do.
    writeFileSync(
      join(folder, 'prolog'),
      '#!/bin/sh\necho export CUDA_VISIBLE_DEVICES=0\necho print Welcome\n',
      { mode: 0o755 },
    );
    const isRoot = process.getuid!() === 0;
    const spaces = [...(isRoot ? [] : ['--map-root-user']), '--net', '--uts', '--pid', '--mount-proc'];
    const daemons = spawn('unshare', [...spaces, '--kill-child', 'sh', '-c', START], {
      env: { ...process.env, ...environment },
    });
    this.daemons = daemons;
    for (const stream of [daemons.stdout, daemons.stderr]) stream.on('data', (text) => (this.log += text));
    const enter = `nsenter --target ${daemons.pid} ${isRoot ? '' : '--user --preserve-credentials'} --net --uts`;
    for (const name of ['srun', 'squeue', 'scancel', 'sinfo'])
      writeFileSync(join(folder, 'bin', name), `#!/bin/sh\nPATH="\${PATH#*:}" exec ${enter} ${name} "$@"\n`, {
        mode: 0o755,
      });
    await vi.waitFor(
      () => {
        const isApart = readFileSync(`/proc/${daemons.pid}/task/${daemons.pid}/children`, 'utf8') !== '';
        if (!isApart || this.run('sinfo', '--noheader', '--format=%t') !== 'idle') throw new Error(this.log);
      },
      { timeout: 40_000, interval: 500 },
    );
  }

  run(command: string, ...args: string[]): string {
    const env = { ...process.env, ...this.environment };
    return execFileSync(command, args, { env, encoding: 'utf8', stdio: 'pipe' }).trim();
  }

  /** Oldest first. */
  jobs(): { id: string; state: string }[] {
    const lines = this.run('squeue', '--noheader', '--sort=i', '--format=%i %T').split('\n').filter(Boolean);
    return lines.map((line) => ({ id: line.split(' ')[0]!, state: line.split(' ')[1]! }));
  }

  stop(): void {
    this.daemons?.kill('SIGKILL');
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }
}
