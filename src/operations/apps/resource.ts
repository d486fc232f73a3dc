import type { AppSummary } from '../../apps/added/adapter.ts';
import { type Action, type App, type Capability, isGroup } from '../../apps/app.ts';
import { requireAction } from '../../apps/apps.ts';
import { KNOWN_PIECES } from '../../apps/pieces/known.ts';
import type * as Result from '../../catalogue/results/index.ts';
import { reshape, shortenable } from '../../core/cuts.ts';
import { findNamed, objectId } from '../../core/ids.ts';
import { type Json, own } from '../../core/json.ts';
import { matches, offsetOf, pageAt, pageOf } from '../../core/page.ts';
import { shorten } from '../../core/shorten.ts';
import { type Call, pageSize } from '../call.ts';
import { usableConnections } from '../connections/access.ts';
import { defineResource, type FetchQuery } from '../handler.ts';
import { fieldView } from '../parameters/field-view.ts';

const HOW_TO_ADD =
  'An admin can add any Activepieces piece, OpenAPI service or MCP server: countersign apps add piece:NAME, openapi:URL or mcp:URL.';

interface Listed {
  kind: 'action' | 'trigger';
  key: string;
  capability: Capability;
}

function capabilitiesOf(app: App): Listed[] {
  const listed = (kind: Listed['kind'], table: Readonly<Record<string, Capability>>): Listed[] =>
    Object.entries(table).map(([key, capability]) => ({ kind, key, capability }));
  return [...listed('trigger', app.triggers ?? {}), ...listed('action', app.actions)];
}

function summaryOf({ kind, key, capability }: Listed): Result.Capability {
  const { class: effect = 'write' } = capability as Action;
  return {
    key,
    title: capability.title,
    description: shorten(capability.description, 300),
    class: kind === 'trigger' ? undefined : typeof effect === 'function' ? 'read or write, by its values' : effect,
  };
}

function schemaOf({ parameters, output }: Capability): { fields: Result.Field[]; computed: string[]; output?: Json } {
  return {
    fields: parameters.flatMap((parameter) => (isGroup(parameter) ? [] : [fieldView(parameter)])),
    computed: parameters.flatMap((parameter) => (isGroup(parameter) ? [`${parameter.key}.*`] : [])),
    output: typeof output === 'function' ? undefined : output,
  };
}

/** Actions that have the words in their key or title come first, ordered by the length of the title. */
function search(all: Listed[], words: string | undefined): Listed[] {
  if (!words) return all;
  const rankOf = ({ key, capability: { title } }: Listed): number =>
    matches(words, key, title) ? title.length : Number.MAX_SAFE_INTEGER;
  return all
    .filter(({ key, capability }) => matches(words, key, capability.title, capability.description))
    .sort((a, b) => rankOf(a) - rankOf(b));
}

function capabilityView(app: App, key: string, cursor: string | undefined): Result.CapabilitySchema {
  const capability = own(app.actions, key) ?? own(app.triggers ?? {}, key) ?? requireAction(app, key);
  const { fields, computed, output } = schemaOf(capability);
  const page = reshape(pageOf(fields, cursor, fields.length), ({ items, next_cursor }) => ({
    fields: items,
    next_cursor,
  }));
  const description = shorten(capability.description, 2_000);
  return shortenable({ key, description, ...page, computed, output: output ?? null }, ['output']);
}

/** An app with one page of its actions and triggers. `detail` is the words to search them for. */
async function appView({ id, view, detail, cursor }: FetchQuery, call: Call): Promise<Result.App> {
  const app = await call.services.apps.find(call.space, id);
  const found = search(capabilitiesOf(app), detail);
  // Only a page's worth is described, since an app may have thousands.
  const start = offsetOf(cursor);
  const window = found.slice(start, start + (view === 'search' ? pageSize(call) : 4 * pageSize(call)));
  const entries = window.map((listed) => ({
    ...summaryOf(listed),
    ...(view === 'schema' && shortenable(schemaOf(listed.capability), ['fields', 'output'])),
  }));
  const page = reshape(pageAt(entries, start, found.length), ({ items, next_cursor }) => {
    const ofKind = (kind: Listed['kind']): Result.Capability[] =>
      items.filter((_, index) => window[index]?.kind === kind);
    const note = `There are ${found.length} actions and triggers. Pass next_cursor, or fetch ${app.key}#search:WORDS.`;
    return {
      actions: ofKind('action'),
      triggers: ofKind('trigger'),
      next_cursor,
      omitted: next_cursor ? [note] : undefined,
    };
  });
  const connections = (await usableConnections(call)).filter((connection) => connection.app === app.key);
  return {
    id: objectId(call.space, 'app', app.key),
    title: app.name,
    description: shorten(app.description, 500),
    ...page,
    connections: connections.slice(0, 20).map(({ id: connection, name }) => ({ id: connection, title: name })),
  };
}

/** The pieces that match a search and are not here yet. */
function addable(words: string, present: readonly AppSummary[]): Result.AppSummary[] {
  const added = new Set(present.flatMap(({ kind, name }) => (kind === 'piece' ? name : [])));
  const keys = new Set(present.map(({ key }) => key));
  return KNOWN_PIECES.filter(
    ([name, , title, subject]) => !added.has(title) && !keys.has(name) && matches(words, name, title, subject),
  ).map(([name, , title, subject]) => ({
    id: `piece:${name}`,
    title,
    description: `Not added yet, which takes an admin. For ${subject}.`,
    add: `countersign apps add piece:${name}`,
  }));
}

export const appResource = defineResource<'app'>({
  async list({ search: words, cursor }, call) {
    const { services, space } = call;
    const connections = await usableConnections(call);
    const all = await services.apps.all(space);
    const present = all
      .filter(({ key, name, description }) => matches(words, key, name, description))
      .map(({ key, name, description, kind, held }) => ({
        id: objectId(space, 'app', key),
        title: name,
        description: shorten(description, 200),
        kind,
        held: held?.length ? held.slice(0, 20) : undefined,
        connections: connections.filter(({ app }) => app === key).map((connection) => connection.name),
      }));
    const items = [...present, ...(words ? addable(words, all) : [])];
    return {
      ...pageOf(items, cursor, 2 * pageSize(call)),
      note: items.length === 0 ? HOW_TO_ADD : undefined,
    };
  },
  item: appView,
  views: {
    search: appView,
    async schema(query, call) {
      const { id, detail, cursor } = query;
      return detail
        ? capabilityView(await call.services.apps.find(call.space, id), detail, cursor)
        : appView(query, call);
    },
  },
  usage: ['schema', 'schema:ACTION', 'search:WORDS'],
  idOf: async (reference, { services, space }) =>
    objectId(space, 'app', findNamed(await services.apps.all(space), reference, space, 'app').key),
});
