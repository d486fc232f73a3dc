import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { link, lstat, open, rename, rm, writeFile } from 'node:fs/promises';
import { extname, join } from 'node:path';
import { Fault } from '../../../core/fault.ts';
import { digest } from '../../../core/ids.ts';
import { asText, isObject, quote } from '../../../core/json.ts';
import type { OpenFile } from '../../../store/values/open-file.ts';
import type { Action } from '../../app.ts';
import { HIDDEN, lackOf, namesIn, SUBFOLDER, subfolderOf, withDiskFaults } from './allowed-folders.ts';

/** File systems take 255 bytes. The rest is for a number such as " (2)". */
const MAX_NAME_BYTES = 240;
/** After this many numbers, a name gets a digest of the content, so that a save does not slow down as they pile up. */
const MAX_NUMBER = 100;
/** How a file system without hard links, such as exFAT or some network shares, refuses one. */
const NO_LINKS = ['EPERM', 'ENOTSUP', 'ENOSYS'];

export const saveFile: Action = {
  title: 'Save a file',
  description:
    "Saves a new file in the connection's saveFolder, and gives {path, filename, is_new}. It never replaces a file.",
  parameters: [
    { key: 'file', label: 'File', type: 'file', required: true },
    { key: 'filename', label: 'File name', type: 'text', filter: true, description: "Default: the file's own name." },
    { ...SUBFOLDER, description: `${SUBFOLDER.description} It is made if it is missing.` },
    {
      key: 'ifExists',
      label: 'If another file has that name',
      type: 'dropdown',
      options: [
        { id: 'keep_both', label: 'Keep both, and number the new one' },
        { id: 'fail', label: 'Fail' },
      ],
      description: 'Default: keep_both.',
    },
  ],
  unsupported: async (connection) => lackOf(connection, 'saveFolder'),
  output: { path: 'example.pdf', filename: 'example.pdf', is_new: true },
  foreseenFields({ file, filename = isObject(file) ? file.filename : undefined, subfolder }) {
    if (filename === undefined) return {};
    const name = safeName(asText(filename));
    return { path: [...namesIn(subfolder, 'subfolder'), name].join('/'), filename: name };
  },
  run: (context, values, call) =>
    withDiskFaults(async () => {
      const file = await context.files.open(values.file ?? null, 'file');
      const wanted = safeName(asText(values.filename ?? file.filename));
      const names = namesIn(values.subfolder, 'subfolder');
      const folder = await subfolderOf(context, 'saveFolder', names, { create: true });
      // The content is on the disk before it has its name, so neither a crash nor a reader ever meets half of a file.
      // Each attempt of a call uses the same draft, and so clears away what a crash has left.
      const draft = join(folder, `.countersign-${digest(call.id).slice(0, 20)}`);
      await rm(draft, { force: true });
      try {
        await writeFile(draft, file.stream(), { flag: 'wx', flush: true, signal: context.signal });
        for (const filename of values.ifExists === 'fail' ? [wanted] : numberedNames(wanted, file)) {
          const path = join(folder, filename);
          const isNew = await giveName(draft, path);
          if (!isNew && !(await holdsContentOf(path, file))) continue;
          await syncFolder(folder);
          return { path: [...names, filename].join('/'), filename, is_new: isNew };
        }
      } finally {
        await rm(draft, { force: true }).catch(() => {});
      }
      throw new Fault('conflict', `Another file is named ${quote(wanted)}. Nothing was saved. Give another filename.`);
    }),
};

/**
 * A name may come from whoever sent the file, so it is made into one that stays in its folder, is not hidden, and is
 * valid on Windows too.
 */
function safeName(given: string): string {
  const plain = given.replace(/[\\/:*?"<>|\p{Cc}\p{Cs}\p{Bidi_Control}]/gu, '_').trim();
  const name = HIDDEN.test(plain) || plain === '' ? `_${plain}` : plain;
  const extension = extname(name).length <= 20 ? extname(name) : '';
  const stem = name.slice(0, name.length - extension.length);
  const { read } = new TextEncoder().encodeInto(stem, new Uint8Array(MAX_NAME_BYTES - Buffer.byteLength(extension)));
  return stem.slice(0, read) + extension;
}

function* numberedNames(name: string, { sha256 }: OpenFile): Iterable<string> {
  const extension = extname(name);
  const marked = (mark: number | string): string =>
    `${name.slice(0, name.length - extension.length)} (${mark})${extension}`;
  yield name;
  for (let number = 2; number <= MAX_NUMBER; number++) yield marked(number);
  yield marked(sha256.slice(0, 12));
}

/** Returns false if the name is taken. Unlike a rename, a link never replaces what is there. */
async function giveName(draft: string, path: string): Promise<boolean> {
  try {
    await link(draft, path).catch(async (error) => {
      if (!NO_LINKS.includes(error.code)) throw error;
      await writeFile(path, '', { flag: 'wx' });
      await rename(draft, path);
    });
    return true;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EEXIST') return false;
    throw error;
  }
}

async function holdsContentOf(path: string, { size, sha256 }: OpenFile): Promise<boolean> {
  const stats = await lstat(path);
  if (!stats.isFile() || stats.size !== size) return false;
  const hash = createHash('sha256');
  for await (const chunk of createReadStream(path)) hash.update(chunk);
  return hash.digest('hex') === sha256;
}

/** Makes the new name survive a power cut. The file is saved by now, and not every system can sync a folder. */
async function syncFolder(folder: string): Promise<void> {
  const handle = await open(folder).catch(() => undefined);
  await handle?.sync().catch(() => {});
  await handle?.close();
}
