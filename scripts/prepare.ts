// npm runs this when it installs from a git URL, and in a checkout. Without the native parts, the rest still works.
import { buildAll } from './building';
import { main } from './project';

main(async () => {
  // `npm ci` skips the build, since a build normally follows it.
  if (process.env.npm_command !== 'ci')
    await buildAll().catch((error: unknown) => console.error(String(error)));
  return 0;
});
