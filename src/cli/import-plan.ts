import { basename, join } from 'node:path';
import { type Document, isMap, isScalar, parseDocument, visit } from 'yaml';
import { Fault, isFault } from '../core/fault.ts';
import { parseObjectId, slug } from '../core/ids.ts';
import { listFiles, listStored, readSource, SOURCE_TYPES, type SourceType, YAML_EXTENSION } from './source-folder.ts';

/** One file of a folder that is being imported. */
export interface SourceFile {
  type: SourceType;
  /** Relative to the folder. */
  path: string;
  /** From the file's name. */
  key: string;
  name: string;
  text: string;
  linesAbove: number;
  document: Document;
  /** The files of the workflows and agents that it names. */
  needs: SourceFile[];
  /** Of what it is on the server, once it is there. */
  id?: string;
}

/** A folder's files, each after those that it needs, as far as no circle prevents that. */
export async function planImport(folder: string): Promise<SourceFile[]> {
  const files: SourceFile[] = [];
  for (const type of SOURCE_TYPES) {
    for (const path of await listFiles(folder, type)) files.push(await readFile(folder, type, path));
  }
  if (files.length === 0)
    throw new Fault(
      'invalid_file',
      `${folder} has no YAML files in workflows/ or agents/. \`countersign export\` shows the layout.`,
    );
  for (const file of files) {
    const first = find(files, file.type, file.key);
    if (first !== file)
      throw new Fault('invalid_file', `${first?.path} and ${file.path} are both "${file.key}". Rename or remove one.`);
    file.needs = referencesIn(file.document).flatMap(([type, reference]) => find(files, type, reference) ?? []);
  }
  for (const type of SOURCE_TYPES)
    await matchStored(
      type,
      files.filter((file) => file.type === type),
    );
  return neededFirst(files);
}

export function needsItself(file: SourceFile): boolean {
  return neededFirst(file.needs).includes(file);
}

function neededFirst(files: readonly SourceFile[]): SourceFile[] {
  const seen = new Set<SourceFile>();
  const walk = (file: SourceFile): SourceFile[] => {
    if (seen.has(file)) return [];
    seen.add(file);
    return [...file.needs.flatMap(walk), file];
  };
  return files.flatMap(walk);
}

async function readFile(folder: string, type: SourceType, path: string): Promise<SourceFile> {
  const { text, linesAbove } = await readSource(join(folder, path)).catch((error) => {
    throw isFault(error) ? error.with({ message: `Nothing was imported. ${path}: ${error.message}` }) : error;
  });
  // Whether it is well-formed is for the server's checker to say.
  const document = parseDocument(text, { uniqueKeys: false, logLevel: 'error' });
  const key = slug(basename(path).replace(YAML_EXTENSION, ''));
  return { type, path, key, name: String(document.get('name') ?? key).trim(), text, linesAbove, document, needs: [] };
}

function find(files: readonly SourceFile[], type: SourceType, reference: string): SourceFile | undefined {
  const wanted = (parseObjectId(reference)?.key ?? reference).toLowerCase();
  const ofType = files.filter((file) => file.type === type);
  return ofType.find(({ key }) => key === wanted) ?? ofType.find(({ name }) => name.toLowerCase() === wanted);
}

/** It may find more than there are, such as a parameter named `workflow`, which changes only the order. */
function referencesIn(document: Document): [SourceType, string][] {
  const references: [SourceType, string][] = [];
  visit(document, {
    Pair(_, { key, value }) {
      const name = isScalar(key) && key.value;
      if ((name === 'call' || name === 'workflow') && isScalar(value))
        references.push(['workflow', String(value.value)]);
      if (name === 'agent' && isMap(value)) references.push(['agent', String(value.get('name'))]);
    },
  });
  return references;
}

/** A file is what has its key, or else the one thing with its name that no other file is. */
async function matchStored(type: SourceType, files: readonly SourceFile[]): Promise<void> {
  if (files.length === 0) return;
  const unmatched = new Map((await listStored(type)).map((stored) => [stored.key, stored]));
  for (const file of files) {
    file.id = unmatched.get(file.key)?.id;
    unmatched.delete(file.key);
  }
  for (const file of files.filter(({ id }) => !id)) {
    const [stored, another] = [...unmatched.values()].filter(({ name }) => name === file.name);
    if (!stored || another) continue;
    file.id = stored.id;
    unmatched.delete(stored.key);
  }
}
