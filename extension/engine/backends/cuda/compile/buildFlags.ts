import { join, resolve } from 'node:path';
import { foldersAbove, isFile } from '../../../system/files';
import { allowedFlags } from './buildSettings/allowedFlags';
import { databasesOf, findCommand } from './buildSettings/compileCommands';
import { readProperties } from './buildSettings/cppProperties';

export interface BuildFlags {
  /** The flags as nvcc takes them, with absolute paths. */
  flags: string[];
  /** The file that gave them. */
  from: string | undefined;
  optionsFiles?: readonly string[];
  /** A sentence for each thing that could not be used. */
  problems: string[];
}

/** How the project compiles a file, by its `compile_commands.json` or else its `c_cpp_properties.json`. */
export function buildFlagsOf(file: string, root: string): BuildFlags {
  const problems: string[] = [];
  const above = foldersAbove(resolve(file));
  // Outside the root, only the file's own folder is searched.
  const folders = above.slice(0, Math.max(above.indexOf(resolve(root)), 0) + 1);
  const nearest = folders.map((folder) => join(folder, '.vscode/c_cpp_properties.json')).find(isFile);
  const properties = nearest === undefined ? undefined : readProperties(nearest, problems);
  // A database that is named but missing belongs to a project that has not been configured yet.
  const databases = new Set([
    ...(properties?.databases.filter(isFile) ?? []),
    ...folders.flatMap(databasesOf),
  ]);
  const invocation = findCommand(resolve(file), [...databases], problems) ?? properties?.invocation;
  const flags = invocation ? allowedFlags(invocation, problems) : [];
  const { from, optionsFiles = [] } = invocation ?? {};
  return { flags, from, ...(optionsFiles.length > 0 && { optionsFiles }), problems: [...new Set(problems)] };
}
