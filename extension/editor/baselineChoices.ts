// Asks what to compare a kernel with.
import type * as vscode from 'vscode';
import { isSound } from '../core/history/record';
import type { Address } from '../core/protocol/panel';
import { Repository, type BaselineChoice, type History } from '../engine';
import { addressOf, findBenchmark, keyOf, ownerAt, plainLabel } from './documents';
import { pickRun, runItem } from './keptRuns';
import { askForText, pickOne } from './prompts';
import { workspaceKernels } from './workspaceKernels';

const LISTED_COMMITS = 30;

type Chosen = BaselineChoice | undefined;
type Item = vscode.QuickPickItem & { choose: () => Chosen | Promise<Chosen> };

async function chooseRevision(address: Address, title: string): Promise<Chosen> {
  const { file } = ownerAt(address);
  const commits = await Repository.holding(file, process.env).log(file, LISTED_COMMITS);
  const items = [
    { label: 'HEAD', description: 'the last commit', revision: 'HEAD' },
    ...commits.map(({ commit, summary, age }) => ({
      label: commit,
      description: plainLabel(`${summary} · ${age}`),
      revision: commit,
    })),
    { label: 'Another revision…', alwaysShow: true, revision: undefined },
  ];
  const picked = await pickOne(items, { title, matchOnDescription: true });
  const revision =
    picked && (picked.revision ?? (await askForText({ title, prompt: 'A branch, a tag or a commit' })));
  return revision?.trim() ? { kind: 'revision', revision: revision.trim() } : undefined;
}

async function chooseKernel(address: Address, title: string): Promise<Chosen> {
  const { backend } = (await findBenchmark(address)).benchmark.source;
  const items = await workspaceKernels(
    ({ document, benchmark }) =>
      benchmark.source.backend === backend && keyOf(addressOf(document, benchmark)) !== keyOf(address),
  );
  const picked = await pickOne(items, { title, matchOnDescription: true });
  return picked && { kind: 'kernel', benchmark: picked.opened.benchmark };
}

export async function chooseBaseline(history: History, address: Address): Promise<Chosen> {
  const title = `Compare ${address.kernel} with`;
  const { runs } = await history.list(ownerAt(address), { isWanted: isSound });
  const pinned = runs.find(({ isPinned }) => isPinned);
  const chooseRun = async (): Promise<Chosen> => {
    const run = await pickRun(history, address, title);
    return run && { kind: 'run', id: run.id };
  };
  const items: Item[] = [];
  if (pinned) items.push({ ...runItem(pinned), label: 'The pinned run', choose: () => ({ kind: 'pinned' }) });
  if (runs.some(isSound))
    items.push(
      { label: 'The previous run', choose: () => ({ kind: 'previous' }) },
      { label: 'An earlier run…', choose: chooseRun },
    );
  items.push(
    { label: 'A git revision…', choose: () => chooseRevision(address, title) },
    { label: 'Another kernel…', choose: () => chooseKernel(address, title) },
  );
  return (await pickOne(items, { title }))?.choose();
}
