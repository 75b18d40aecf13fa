// Runs a launch under Nsight Compute, keeps its report, and reads that back.
import { isAddressClash, MAX_CLASHES } from '../../core/gpu/driverErrors';
import type { Code } from '../../core/history/record';
import { explainLog } from '../../core/profile/errors';
import { costlyLines } from '../../core/profile/lines';
import { readRawPage, readSourcePage, tensorShareOf } from '../../core/profile/pages';
import type { Profile } from '../../core/profile/profile';
import { Failure, problemOf } from '../../core/result/failure';
import type { StageRequest } from '../gpu/services';
import { fileNameOf } from '../store/cache';
import { isFile, readText, textIfPresent } from '../system/files';
import { sassOf } from './assembly';
import { Ncu } from './ncu';
import { launchUnder, toolPath, type Launchable } from './underTool';

/** ncu replays a launch about fifty times, and some of those replays are instrumented. */
const SLOWDOWN = 500;

export interface Profilable {
  readonly launchable: Launchable;
  /** Whether the process starts the profiler itself, because it launches the kernel earlier too. */
  readonly startsProfiler: boolean;
  readonly neededBytes: number | undefined;
  readonly isPartOfCall?: boolean;
  readonly python?: string;
}

export interface ProfileRequest extends Profilable, StageRequest {
  readonly kernel: string;
  readonly code: Code;
  readonly medianUs: number;
}

/** Whether the disk has the sources as they were compiled. The report imports them from there. */
function isSaved({ sources }: Code): boolean {
  return Object.entries(sources).every(([path, text]) => isFile(path) && readText(path) === text);
}

async function writeReport(ncu: Ncu, path: string, request: ProfileRequest): Promise<void> {
  const { code, launchable, medianUs, settings, signal } = request;
  const logPath = `${path}.txt`;
  const command = [
    ...(await ncu.profilingCommand(signal)),
    ...['--kernel-name-base', 'mangled', '--kernel-name', code.symbol ?? '', '--launch-count', '1'],
    ...['--profile-from-start', request.startsProfiler ? 'off' : 'on'],
    ...['--import-source', isSaved(code) ? 'on' : 'off'],
    ...['--force-overwrite', '--export', toolPath(path), '--log-file', toolPath(logPath)],
  ];
  const seconds = Math.round(settings.sanitizerTimeoutSeconds + (SLOWDOWN * medianUs) / 1e6);
  const failure = new Failure(
    'timeout',
    `Nsight Compute did not finish within ${seconds} s.`,
    "Profile a smaller problem, or raise the sanitizer's time limit, which it shares.",
  );
  const limit = { ms: seconds * 1000, failure };
  for (let clashes = 0; ; clashes++) {
    const { problem, output } = await launchUnder(command, launchable, limit, request);
    const failed = problem && Failure.of(problem);
    if (failed && isAddressClash(failed) && clashes < MAX_CLASHES) continue;
    if (failed && ['cancelled', 'timeout'].includes(failed.problem.kind)) throw failed;
    const log = `${textIfPresent(logPath)}\n${output}`;
    const refusal = explainLog(log);
    if (!failed && !refusal && isFile(path)) return;
    request.services.platform.log(`${log.slice(0, 8192).trim()}\n`);
    throw (
      refusal ??
      failed ??
      new Failure(
        'machine',
        'Nsight Compute saw no launch of the kernel.',
        'The log has its output.',
        'see-log',
      )
    );
  }
}

export async function profileLaunch(request: ProfileRequest): Promise<Profile> {
  const { kernel, code, neededBytes, isPartOfCall, python, settings, signal } = request;
  const {
    cache,
    platform: { environment },
  } = request.services;
  const profile: Profile = {};
  try {
    const ncu = Ncu.find(settings, environment);
    const reportPath = await cache.addFile(`${fileNameOf(kernel)}.ncu-rep`, (path) =>
      writeReport(ncu, path, request),
    );
    profile.reportPath = reportPath;
    const counters = readRawPage(await ncu.print(reportPath, ['raw'], signal));
    if (!counters) throw new Failure('machine', 'The report holds no launch.', 'Profile it again.');
    Object.assign(profile, {
      from: 'ncu',
      counters: { ...counters, tensorShare: undefined },
      neededBytes,
      isPartOfCall,
    });

    const counted = readSourcePage(await ncu.print(reportPath, ['source', '--print-source', 'sass'], signal));
    profile.counters = { ...counters, tensorShare: tensorShareOf(counters, counted) };
    profile.lines = costlyLines(counted, await sassOf(code, { settings, environment, python }), code.sources);
    if (profile.lines) return profile;
    throw new Failure(
      'machine',
      'The counts cannot be placed at source lines.',
      "Open the report in NVIDIA's viewer, which has them for each instruction.",
    );
  } catch (error) {
    return { ...profile, problem: problemOf(error) };
  }
}
