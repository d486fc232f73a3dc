// Makes docs/errors.md and the manual's tables of settings. The test that compares them also writes them.

import { ERROR_GROUPS, type ErrorKind } from '../src/core/error-codes.ts';
import { GUMLOOP_SETTINGS, OWN_SETTINGS, type SettingDefinition } from '../src/settings/schema.ts';

export function table(head: string[], rows: string[][]): string {
  const line = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [head, head.map(() => '---'), ...rows].map(line).join('\n');
}

function defaultOf({ schema, expected, whenUnset }: SettingDefinition): string {
  const value = schema.parse(undefined);
  if (typeof value === 'number') return value.toLocaleString('en-US');
  if (typeof value === 'boolean') return expected.split(' or ')[value ? 0 : 1] ?? '';
  return whenUnset ?? (String(value) ? `\`${value}\`` : 'none');
}

function settingsTable(settings: Record<string, SettingDefinition>): string {
  const rows = Object.entries(settings).map(([name, setting]) => [
    `\`${name}\``,
    defaultOf(setting),
    setting.expected,
    setting.meaning,
  ]);
  return table(['Setting', 'Default', 'Takes', 'Meaning'], rows);
}

export const SETTINGS_TABLES = {
  'deployment.md': settingsTable(OWN_SETTINGS),
  'accounts.md': settingsTable(GUMLOOP_SETTINGS),
};

function codesSection([heading, codes]: [string, Record<string, ErrorKind>]): string {
  const rows = Object.entries(codes).map(([code, { status, retry, meaning }]) => [
    `\`${code}\``,
    String(status),
    retry.replace('_', ' '),
    meaning,
  ]);
  return `## ${heading}\n\n${table(['Code', 'Status', 'Retry', 'Meaning'], rows)}\n`;
}

export function errorsPage(): string {
  return `# Errors

To handle a failure in a script, branch on the error's \`code\`, and show its \`message\`. A command that fails writes the error to
stderr:

\`\`\`sh
countersign fetch --id run_1 2> error.json || cat error.json
\`\`\`

\`\`\`json
{
  "error": {
    "code": "not_found",
    "message": "There is no run \\"run_1\\". To see the runs, run \`countersign list --type run\`."
  }
}
\`\`\`

MCP, REST and a failed step give errors in the same form, and some errors also have \`details\`. A code keeps its meaning from
one version to the next, while a message may change. It names the cause and then the next step, which is a command here, a
tool call over MCP, a request over REST and a link in the web app.

The tables below are generated from \`src/core/error-codes.ts\`. Status is that of the HTTP reply, from which the
[exit code](cli.md#flags-and-output) of a command follows. Retry says whether trying again can help:

| Retry | Means | A step with \`retry\` |
|---|---|---|
| later | The cause usually passes by itself | Tries again |
| if fixed | Something must change first | Tries again, since that may happen meanwhile |
| never | It would fail in the same way, or be unsafe | Fails at once |

A write that may have been sent is never repeated unasked, whatever its code. An [account](accounts.md) on Gumloop, or on
another version of Countersign, can answer with codes that are not listed here, and they are passed on as they came.

${Object.entries(ERROR_GROUPS).map(codesSection).join('\n')}`;
}
