import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Fault } from '../../core/fault.ts';
import type { Settings } from '../../settings/settings.ts';

const INSTALL_TIMEOUT_MS = 300_000;
const FLAGS = ['--ignore-scripts', '--no-bin-links', '--omit=dev', '--no-audit', '--no-fund', '--prefer-offline'];

/** A package at one version. `lock` pins what it depends on, so that every process installs the same files. */
export interface PinnedPackage {
  name: string;
  version: string;
  lock: string;
}

/**
 * Installs pieces into the data folder, each version in its own folder. It installs into a temporary folder and renames
 * that, so an install is never seen half done.
 */
export class Installer {
  readonly #settings: Settings;
  readonly #inProgress = new Map<string, Promise<void>>();

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  /** `wanted` is a version or a tag. */
  async pin(name: string, wanted: string): Promise<PinnedPackage> {
    const isExact = /^\d+\.\d+\.\d+/.test(wanted);
    const version = isExact ? wanted : await this.#versionOf(`${name}@${wanted}`);
    await this.ensure({ name, version });
    return { name, version, lock: await readFile(join(this.#rootOf(name, version), 'package-lock.json'), 'utf8') };
  }

  /** Installs the package if this machine lacks it, and returns the folder that contains its `node_modules`. */
  async ensure({ name, version, lock }: Omit<PinnedPackage, 'lock'> & { lock?: string }): Promise<string> {
    const root = this.#rootOf(name, version);
    if (!existsSync(root)) {
      const install = this.#inProgress.get(root) ?? this.#install(root, name, version, lock);
      this.#inProgress.set(root, install);
      await install.finally(() => this.#inProgress.delete(root));
    }
    return root;
  }

  #rootOf(name: string, version: string): string {
    return this.#settings.file('pieces', `${name.replace('/', '+')}@${version}`);
  }

  async #versionOf(spec: string): Promise<string> {
    const version = (await this.#npm(spec, this.#settings.home, ['view', spec, 'version'])).trim();
    if (/^\d[\w.+-]*$/.test(version)) return version;
    throw new Fault('invalid_request', `${spec} names no single version. Give an exact one, such as @1.2.3.`);
  }

  async #install(root: string, name: string, version: string, lock?: string): Promise<void> {
    await mkdir(this.#settings.file('pieces'), { recursive: true });
    const temporaryFolder = await mkdtemp(`${root}.part-`);
    try {
      const manifest = { name: 'piece', private: true, dependencies: { [name]: version } };
      await writeFile(join(temporaryFolder, 'package.json'), JSON.stringify(manifest));
      if (lock) await writeFile(join(temporaryFolder, 'package-lock.json'), lock);
      await this.#npm(`${name}@${version}`, temporaryFolder, [lock ? 'ci' : 'install', '--package-lock', ...FLAGS]);
      // Another process that shares the folder may have been quicker.
      await rename(temporaryFolder, root).catch((error) => {
        if (!existsSync(root)) throw error;
      });
    } finally {
      await rm(temporaryFolder, { recursive: true, force: true });
    }
  }

  async #npm(spec: string, cwd: string, words: string[]): Promise<string> {
    // npm needs the user's registry, proxy and certificates. Under `npm start` it must not inherit that project's root.
    const inherited = Object.entries(this.#settings.environment).filter(
      ([name]) => !/^(COUNTERSIGN_|npm_config_(local_)?prefix$)/.test(name),
    );
    const options = {
      cwd,
      env: Object.fromEntries(inherited),
      timeout: INSTALL_TIMEOUT_MS,
      shell: process.platform === 'win32',
    };
    try {
      return (await promisify(execFile)('npm', [...words, '--loglevel=error'], options)).stdout;
    } catch (error) {
      const { code, stderr = '' } = error as { code?: unknown; stderr?: string };
      if (code === 'ENOENT')
        throw new Fault('install_failed', "Pieces are installed with npm. Put it on the server's PATH.");
      // Report only the error code. The rest of the output may contain a registry URL with credentials.
      const cause = /code (\w+)/.exec(stderr)?.[1] ?? 'no answer in time';
      const next = /E404|ETARGET/.test(cause) ? 'Check the name and version.' : 'Check that npm reaches its registry.';
      throw new Fault('install_failed', `npm could not install ${spec} (${cause}). ${next}`);
    }
  }
}
