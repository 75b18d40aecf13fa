// Adds copies of a kernel's last run to the history until it is killed, and prints the id of each.
import { History } from '../../extension/engine/store/history';

async function write(file: string, count: number) {
  const history = new History(process.env);
  const owner = { file, kernel: 'k', nth: 0 };
  const { run, result } = await history.read(owner, (await history.list(owner)).runs[0]!.id);
  const code = await history.readCode(owner, run.id);
  for (let i = 0; i < count; i++)
    console.log(await history.add({ ...run, createdAt: new Date().toISOString() }, result, code));
}

void write(process.argv[2]!, Number(process.argv[3]));
