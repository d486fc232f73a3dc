import { realpath, stat } from 'node:fs/promises';
import { basename, isAbsolute, join } from 'node:path';
import { parse as splitWords } from 'shell-quote';
import { Fault } from '../../core/fault.ts';
import { newId } from '../../core/ids.ts';
import { own, quote } from '../../core/json.ts';
import { LIMITS } from '../../core/limits.ts';
import { TimeBudget } from '../../core/time-budget.ts';
import type {
  Adapter,
  AdapterHost,
  AddedApp,
  Addition,
  AppBody,
  Described,
  PiecePermissions,
} from '../added/adapter.ts';
import { clip } from '../added/loose.ts';
import type { Capability, Setting } from '../app.ts';
import { actionWorkOf } from './actions.ts';
import { PieceAuth } from './auth.ts';
import { PieceClient } from './client.ts';
import { destinationOf, hostsIn, passwordsIn } from './destination.ts';
import { Installer, type Pinned } from './install.ts';
import { checkedPermissions, type PieceFiles, permissionFlags } from './permissions.ts';
import { PieceProcesses } from './processes.ts';
import { parametersOf } from './properties.ts';
import type { Metadata, PieceCapability, Site } from './protocol.ts';
import { GeneratedTokens } from './tokens.ts';
import { TRIGGER_STRATEGIES, triggerWorkOf } from './triggers.ts';

const OFFICIAL = '@activepieces/piece-';
const SOURCE = /^((?:@[a-z0-9][\w.-]*\/)?[a-z0-9][\w.-]*)(?:@([a-z0-9][\w.+-]*))?$/i;
const CONTEXT_VERSIONS = [undefined, '1', '2'];
// It would send the connection's credentials to any URL that a workflow names.
const ANY_REQUEST = 'custom_api_call';

const SIGNING_SECRET: Setting = {
  key: 'signingSecret',
  label: 'Signing secret',
  type: 'text',
  secret: true,
  description: 'Only for triggers: the secret with which the service signs the events that it sends.',
};

/** `origin` is a package, or a folder on the server's disk. */
type PieceDefinition = { origin: Pinned | string; metadata: Metadata; allowed?: PiecePermissions };

/** Activepieces pieces. Only a call starts a process: all else comes from the metadata kept when the piece was added. */
export class PieceAdapter implements Adapter<PieceDefinition> {
  readonly #host: AdapterHost;
  readonly #installer: Installer;
  readonly #processes: PieceProcesses;

  constructor(host: AdapterHost) {
    this.#host = host;
    this.#installer = new Installer(host.base.settings);
    this.#processes = new PieceProcesses(host.base);
  }

  async describe({ target, allow, requireHost }: Addition): Promise<Described<PieceDefinition>> {
    // A piece's process is limited but is no sandbox, so only the official ones are open to every admin.
    if (target.includes('/') && !target.startsWith(OFFICIAL)) requireHost();
    const allowed = allow && checkedPermissions(allow, this.#host.base.settings.home);
    const origin = isAbsolute(target) ? target : await this.#pin(target);
    const metadata = usablePart(await this.#metadataOf(target, { origin, allowed }));
    const auth = new PieceAuth(metadata);
    const lack = lackOf(metadata, auth);
    if (lack) throw new Fault('invalid_app', `${target} ${lack}`);
    const label = typeof origin === 'string' ? 'A piece from a folder' : `${origin.name} ${origin.version}`;
    return {
      key: basename(typeof origin === 'string' ? origin : origin.name).replace(/^piece-/, ''),
      name: metadata.displayName,
      description: `${clip(metadata.description ?? '', 300)} (${label}${noteOn(allowed)})`.trim(),
      standing: auth.isOptional,
      definition: { origin, metadata, allowed },
    };
  }

  load(app: AddedApp, { origin, metadata, allowed }: PieceDefinition): AppBody {
    const auth = new PieceAuth(metadata);
    // Working out the flags reads every folder of the piece, so it is done once.
    let flags: string[] | undefined;
    const client = new PieceClient({
      metadata,
      auth,
      tokens: new GeneratedTokens(this.#host.base.clock),
      processes: this.#processes,
      launch: async () => {
        const files = await this.#filesOf(origin);
        flags ??= await this.#flagsFor(files, allowed);
        return { folder: files.folder, flags };
      },
    });
    let { lacks } = metadata;
    const unsupported = async (kind: Site['kind'], name: string): Promise<string | undefined> => {
      lacks ??= (await this.#metadataOf(app.name, { origin, allowed })).lacks;
      return own(lacks?.[kind] ?? {}, name);
    };
    const tableOf = <Work>(kind: Site['kind'], workOf: (name: string, capability: PieceCapability) => Work) =>
      Object.fromEntries(
        Object.entries(metadata[kind]).map(([name, capability]): [string, Capability & Work] => [
          name,
          {
            title: capability.displayName,
            description: capability.aiMetadata?.description ?? capability.description ?? '',
            parameters: parametersOf(capability.props, client.asker({ kind, name }), `${metadata.displayName} ${name}`),
            unsupported: () => unsupported(kind, name),
            ...workOf(name, capability),
          },
        ]),
      );
    const isSigned = Object.values(metadata.triggers).some(({ type }) => type === 'APP_WEBHOOK');
    return {
      settings: isSigned ? [...auth.settings, SIGNING_SECRET] : auth.settings,
      destination: (settings) => destinationOf(app.name, auth.settings, settings),
      hosts: (settings) => hostsIn(auth.settings, settings),
      secrets: passwordsIn,
      oauth: auth.mayUseOAuth ? (settings) => auth.oauth(settings) : undefined,
      check: (context) => client.check(context),
      actions: tableOf('actions', (name, action) => actionWorkOf(this.#host, client, name, action)),
      triggers: tableOf('triggers', (name, trigger) => triggerWorkOf(client, name, trigger)),
    };
  }

  async close(): Promise<void> {
    this.#processes.close();
  }

  async #metadataOf(name: string, { origin, allowed }: Omit<PieceDefinition, 'metadata'>): Promise<Metadata> {
    const files = await this.#filesOf(origin);
    const flags = await this.#flagsFor(files, allowed);
    const { result, error } = await this.#processes.call(
      { id: newId('describe'), name, folder: files.folder, flags, hosts: [], network: 'public' },
      { method: 'describe', request: {}, budget: new TimeBudget(LIMITS.effectMs) },
    );
    if (error === undefined) return result as unknown as Metadata;
    throw new Fault('invalid_app', `${name} could not be read: ${error} Try another version.`);
  }

  #pin(target: string): Promise<Pinned> {
    const [, name, version = 'latest'] = SOURCE.exec(target) ?? [];
    if (name) return this.#installer.pin((name.startsWith('@') ? name : OFFICIAL + name).toLowerCase(), version);
    throw new Fault(
      'invalid_request',
      `${quote(target)} names no piece. Write it as piece:slack or piece:slack@0.17.9.`,
    );
  }

  async #filesOf(origin: PieceDefinition['origin']): Promise<PieceFiles> {
    if (typeof origin !== 'string') {
      const root = await realpath(await this.#installer.ensure(origin));
      return { root, folder: join(root, 'node_modules', origin.name) };
    }
    const found = await stat(origin).catch(() => undefined);
    if (!found?.isDirectory()) throw new Fault('invalid_app', `The server has no folder ${origin}. Check the path.`);
    const folder = await realpath(origin);
    return { root: folder, folder };
  }

  async #flagsFor(files: PieceFiles, allowed: PiecePermissions = {}): Promise<string[]> {
    const { settings } = this.#host.base;
    const nodeOptions = splitWords(settings.text('piece_node_options') ?? '').map(String);
    return [...(await permissionFlags(files, allowed, { home: settings.home, nodeOptions })), ...nodeOptions];
  }
}

/** For the app's description, so that everyone can see which pieces are trusted further. */
function noteOn({ read = [], write = [], programs }: PiecePermissions = {}): string {
  if (programs) return ', which may start programs';
  if (write.length > 0) return ', which may write files on the server';
  return read.length > 0 ? ', which may read files on the server' : '';
}

function usablePart({ displayName, description, contextVersion, auth, actions, triggers, lacks }: Metadata): Metadata {
  const kept = (table: Metadata['actions'], isKept: (name: string, each: PieceCapability) => boolean) =>
    Object.fromEntries(Object.entries(table).filter(([name, each]) => isKept(name, each)));
  return {
    displayName,
    description,
    contextVersion,
    lacks,
    auth: auth ?? undefined,
    actions: kept(actions, (name) => name !== ANY_REQUEST),
    triggers: kept(triggers, (_, { type = '' }) => TRIGGER_STRATEGIES.includes(type)),
  };
}

/** Why the whole piece is of no use here, if it is, as the rest of a sentence about it. */
function lackOf(metadata: Metadata, auth: PieceAuth): string | undefined {
  const { contextVersion, auth: declared = [], lacks } = metadata;
  const another = 'Try another version, as piece:NAME@VERSION.';
  if (!CONTEXT_VERSIONS.includes(contextVersion))
    return `needs version ${contextVersion} of the pieces' interface. ${another}`;
  const reasons = (['actions', 'triggers'] as const).flatMap((kind) =>
    Object.keys(metadata[kind]).map((name) => own(lacks?.[kind] ?? {}, name)),
  );
  if (reasons.every(Boolean)) return `has no action or trigger that Countersign can run. ${reasons[0] ?? another}`;
  const types = [declared].flat().map(({ type }) => type);
  return types.length > 0 && auth.settings.length === 0
    ? `signs in only with ${types.join(' or ')}. ${another}`
    : undefined;
}
