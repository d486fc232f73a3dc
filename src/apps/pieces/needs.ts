// Runs in a piece's process, and detects features that Countersign cannot supply. Activepieces does not declare which
// server features an action or trigger uses, so we search the source text of its functions. A use inside a helper
// function is missed, and fails at run time instead.

/** Members of a piece's context that Countersign cannot supply, with what to tell the user about each. */
export const UNSUPPORTED_FEATURES = {
  setSchedule:
    "It needs a schedule of its own, which Countersign does not give to pieces. Use a workflow's `schedule` trigger.",
  'run.stop': 'It stops an Activepieces flow, which Countersign does not have. Use `if` on the later steps.',
  'run.respond':
    "It answers an Activepieces webhook, which Countersign does not have. Use a workflow's `webhook` trigger.",
  'flows.list': unsupportedMessage('the flows'),
  'connections.get': unsupportedMessage('the connections'),
  'agent.tools': unsupportedMessage('the agents'),
  'server.apiUrl': unsupportedMessage('the API'),
};

function unsupportedMessage(what: string): string {
  return `It needs ${what} of an Activepieces server, which Countersign does not have. Use another action or app.`;
}

const FIRST_PARAMETER = /^(?:async\b\s*)?(?:function\b\s*)?(?:[\w$]*\s*\(\s*)?([\w$]+)/;

/** Returns a reason if any of these functions uses an unsupported feature. */
export function findUnsupportedFeature(functions: readonly unknown[]): string | undefined {
  const sources = functions.filter((each) => typeof each === 'function').map(String);
  return Object.entries(UNSUPPORTED_FEATURES).find(([member]) => sources.some((source) => uses(source, member)))?.[1];
}

/**
 * Matches a member only on the context parameter, or when destructured from it, because a vendor's client may have
 * members with the same names.
 */
function uses(source: string, member: string): boolean {
  const context = (FIRST_PARAMETER.exec(source)?.[1] ?? '').replaceAll('$', '\\$');
  const [owner = ''] = member.split('.');
  const isDestructured = new RegExp(`\\{[^{}]*\\b${owner}\\b[^{}]*\\}\\s*(\\)|=\\s*${context}\\b(?!\\.))`).test(source);
  const prefix = isDestructured ? `(${context}\\.)?` : `${context}\\.`;
  return new RegExp(`(?<![\\w$.])${prefix}${member.replace('.', '\\.')}\\b`).test(source);
}
