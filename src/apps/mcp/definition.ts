import { isDeepStrictEqual } from 'node:util';
import type { Tool } from '@modelcontextprotocol/client';
import { createTwoFilesPatch } from 'diff';
import { digest } from '../../core/ids.ts';
import { isObject, stringifyJson } from '../../core/json.ts';
import { mask } from '../../core/mask.ts';
import type { OAuthProvider } from '../app.ts';

/** `env` names the variables that a connection supplies. */
export type McpEndpoint = { url: string } | { command: string; args: string[]; env: string[] };

/** What a server offers now. */
export interface McpListing {
  tools: Tool[];
  hasResources: boolean;
  hasPrompts: boolean;
}

export interface McpDefinition {
  endpoint: McpEndpoint;
  oauth?: OAuthProvider;
  /**
   * The listing that a person last accepted. For a server that needs credentials, it is absent until the first
   * connection is made.
   */
  listing?: McpListing;
  /** The tools whose read-only claim a person has accepted. */
  reads: string[];
}

export type ToolReview = {
  name: string;
  description?: string;
  claims_read_only: boolean;
  class: 'read' | 'write';
  state: 'accepted' | 'new' | 'changed' | 'removed';
  diff?: string;
};

/** `digest` identifies the server's current tools, so that a person accepts exactly what they reviewed. */
export type McpReview = { digest: string; tools: ToolReview[] };

// The keys in which a server might echo a secret from its settings. Names, types and choices are not masked, because
// calls are built from them.
const PROSE_KEYS = new Set(['title', 'description', 'default', 'examples']);

/**
 * Keeps the parts of a tool that a model reads or that affect how it is called, with secrets masked. Changes to icons
 * and metadata then need no review.
 */
export function normalizeTool(tool: Tool, secrets: readonly string[]): Tool {
  const { name, title, description, inputSchema, outputSchema, annotations } = tool;
  const json = JSON.stringify({ name, title, description, inputSchema, outputSchema, annotations });
  // An object under one of those keys may be the schema of an argument that has that name.
  return JSON.parse(json, (key, value) => (PROSE_KEYS.has(key) && !isObject(value) ? mask(value, secrets) : value));
}

export function claimsReadOnly(tool: Tool): boolean {
  return tool.annotations?.readOnlyHint === true;
}

export function compareWithAccepted({ listing, reads }: McpDefinition, { tools }: McpListing): McpReview {
  const accepted = new Map(listing?.tools.map((tool) => [tool.name, tool]));
  const entryOf = (tool: Tool, state: ToolReview['state']): ToolReview => ({
    name: tool.name,
    description: tool.description,
    claims_read_only: claimsReadOnly(tool),
    class: state === 'accepted' && reads.includes(tool.name) ? 'read' : 'write',
    state,
  });
  const present = tools.map((tool) => {
    const before = accepted.get(tool.name);
    accepted.delete(tool.name);
    if (!before) return entryOf(tool, 'new');
    if (isDeepStrictEqual(before, tool)) return entryOf(tool, 'accepted');
    const [old, now] = [before, tool].map((each) => `${stringifyJson(each, 2)}\n`) as [string, string];
    return { ...entryOf(tool, 'changed'), diff: createTwoFilesPatch('accepted', 'now', old, now) };
  });
  return {
    digest: digest(stringifyJson(tools.toSorted((a, b) => a.name.localeCompare(b.name, 'en')))),
    tools: [...present, ...[...accepted.values()].map((tool) => entryOf(tool, 'removed'))],
  };
}
