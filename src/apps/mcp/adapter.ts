import { basename } from 'node:path';
import { parse as splitWords } from 'shell-quote';
import { CALLBACK_PATH } from '../../connections/attempts.ts';
import { send } from '../../connections/outbound.ts';
import { Fault, isFault } from '../../core/fault.ts';
import { newId } from '../../core/ids.ts';
import { asText } from '../../core/json.ts';
import { LIMITS } from '../../core/limits.ts';
import { secretSpellings } from '../../core/mask.ts';
import { retryOnConflict } from '../../store/store.ts';
import type { Adapter, AdapterHost, AddAppRequest, AddedApp, AppBody, DescribedApp } from '../added/adapter.ts';
import { clip } from '../added/loose.ts';
import { OAUTH_SETTINGS } from '../added/oauth-settings.ts';
import type { AppContext, AppSetting } from '../app.ts';
import { type McpServerHandle, resourceAndPromptActions, toolAction } from './actions.ts';
import type { McpDefinition, McpEndpoint, McpListing } from './definition.ts';
import { discoverOAuth } from './discovery.ts';
import { McpSessions, type SessionOptions } from './sessions.ts';

const TOKEN_SETTINGS: AppSetting[] = [
  { key: 'token', label: 'Token or API key', type: 'text', secret: true },
  { key: 'header', label: 'Header', type: 'text', description: 'For a server that takes no bearer token.' },
];

/**
 * The adapter for MCP servers. An app's actions are the tools as a person accepted them. If the server later changes a
 * tool, that tool is held until someone reviews it.
 */
export class McpAdapter implements Adapter<McpDefinition> {
  readonly #host: AdapterHost;
  readonly #sessions = new McpSessions();

  constructor(host: AdapterHost) {
    this.#host = host;
  }

  async describe(addition: AddAppRequest): Promise<DescribedApp<McpDefinition>> {
    const endpoint = endpointOf(addition);
    const label = labelOf(endpoint);
    const fallback = {
      key: label.replace(/^(www|mcp|api)\./, '').replace(/[.:].*/, ''),
      name: label,
      description: `The MCP server ${label}.`,
      standing: false,
    };
    if ('env' in endpoint && endpoint.env.length > 0) return { ...fallback, definition: { endpoint, reads: [] } };
    const options: SessionOptions = {
      id: newId('visit'),
      name: label,
      endpoint,
      settings: {},
      secrets: [],
      send: (request) => send({ origins: originsOf(endpoint), network: addition.network }, request),
      signal: AbortSignal.timeout(LIMITS.effectMs),
      timeoutMs: LIMITS.effectMs,
    };
    try {
      return await this.#sessions.withSession(options, async (listing, client) => {
        const { name = label, title = name, description = fallback.description } = client.getServerVersion() ?? {};
        const definition = { endpoint, listing, reads: [] };
        return { key: name, name: clip(title, 100), description: clip(description, 500), standing: true, definition };
      });
    } catch (error) {
      if (!isFault(error, 'reconnect_needed') || !('url' in endpoint)) throw error;
      const oauth = await discoverOAuth(endpoint.url, this.#host.infra.link(CALLBACK_PATH), addition.network);
      return { ...fallback, definition: { endpoint, oauth, reads: [] } };
    } finally {
      await this.#sessions.close(options.id);
    }
  }

  load(app: AddedApp, { endpoint, oauth, listing, reads }: McpDefinition): AppBody {
    const server: McpServerHandle = {
      withSession: (context, work) => this.#sessions.withSession(sessionOptionsOf(app, endpoint, context), work),
      hold: (tool) => this.#hold(app, tool),
    };
    const tools = listing?.tools.map((tool) => [tool.name, toolAction(server, tool, reads.includes(tool.name))]);
    const secret = { type: 'text', required: true, secret: true } as const;
    return {
      settings:
        'url' in endpoint
          ? [...TOKEN_SETTINGS, ...(oauth ? OAUTH_SETTINGS : [])]
          : endpoint.env.map((name) => ({ ...secret, key: name, label: name })),
      // A path or an argument may be a secret.
      destination: () => ('url' in endpoint ? new URL(endpoint.url).origin : `${app.name}, a program on the server`),
      origins: () => originsOf(endpoint),
      credentials({ token, header }) {
        if (!token || !('url' in endpoint)) return undefined;
        return { headers: header ? { [asText(header)]: asText(token) } : { authorization: `Bearer ${token}` } };
      },
      oauth: oauth && (({ token }) => (token ? undefined : oauth)),
      check: async (context) => {
        const present = await server.withSession(context, async (listed) => listed);
        if (!listing)
          await this.#updateDefinition(app, (stored) => ({ ...stored, listing: stored.listing ?? present }));
        // If the server required a sign-in when it was added, listing its tools proves that these credentials work.
        const wasSignInNeeded = 'url' in endpoint && !app.standing;
        if (wasSignInNeeded || Object.keys(context.connection.settings).length === 0) return undefined;
        return {
          notTested:
            'The server listed its tools, which does not show that it accepts these credentials. Test one of its actions.',
        };
      },
      actions: { ...(listing && resourceAndPromptActions(server, listing)), ...Object.fromEntries(tools ?? []) },
    };
  }

  /** Lists what the server offers now, using one of the app's connections. */
  list(app: AddedApp, { endpoint }: McpDefinition, context: AppContext): Promise<McpListing> {
    return this.#sessions.withSession(sessionOptionsOf(app, endpoint, context), async (listing) => listing);
  }

  close(): Promise<void> {
    return this.#sessions.close();
  }

  async #hold(app: AddedApp, tool: string): Promise<Fault> {
    if (!app.held.includes(tool)) await this.#updateDefinition(app, (stored) => stored, tool);
    const url = this.#host.infra.link(`/apps/${app.key}`);
    return new Fault(
      'tool_changed',
      `${app.name} has changed or removed its tool ${tool}, so it was not called. An admin must see the difference first, at ${url}`,
      { details: { url }, next: [{ to: 'see it here', call: 'review_app', input: { app: app.key } }] },
    );
  }

  #updateDefinition(app: AddedApp, change: (stored: McpDefinition) => McpDefinition, held?: string): Promise<void> {
    const { added, infra } = this.#host;
    return retryOnConflict(async () => {
      const [stored, definition] = await added.stored<McpDefinition>(app);
      const all = [...new Set([...stored.held, ...(held ? [held] : [])])];
      await infra.store.commit(added.update(stored, { ...stored, definition: change(definition) }, all));
    });
  }
}

function sessionOptionsOf(
  { name }: AddedApp,
  endpoint: McpEndpoint,
  { connection, send, signal, timeoutMs }: AppContext,
): SessionOptions {
  const { id, settings } = connection;
  const keys = 'url' in endpoint ? ['token'] : endpoint.env;
  const secrets = secretSpellings(keys.map((key) => asText(settings[key] ?? '')));
  return { id, name, endpoint, settings, secrets, send, signal, timeoutMs };
}

function endpointOf({ target, env = [], requireHost }: AddAppRequest): McpEndpoint {
  if (/^https?:\/\//i.test(target) && URL.canParse(target)) return { url: target };
  requireHost();
  const words = splitWords(target, (name) => `$${name}`).map((word) =>
    typeof word === 'object' && 'pattern' in word ? word.pattern : word,
  );
  const [command, ...args] = words.filter((word) => typeof word === 'string');
  if (command && args.length + 1 === words.length && !command.includes('=')) return { command, args, env: [...env] };
  throw new Fault(
    'invalid_request',
    'Give a URL, or one program with its arguments. No shell runs it, so there are no pipes, and its variables are named separately, in env.',
  );
}

function labelOf(endpoint: McpEndpoint): string {
  if ('url' in endpoint) return new URL(endpoint.url).host;
  const isLauncher = /^(npx|uvx|bunx|node|python3?)$/.test(basename(endpoint.command));
  return basename((isLauncher && endpoint.args.find((word) => !word.startsWith('-'))) || endpoint.command);
}

function originsOf(endpoint: McpEndpoint): string[] {
  return 'url' in endpoint ? [new URL(endpoint.url).origin] : [];
}
