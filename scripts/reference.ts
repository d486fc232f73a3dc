// Generates docs/operations.md from the catalogue. A snapshot test compares the page, and rewrites it when run with
// `-u`.

import { OPERATIONS } from '../src/catalogue/index.ts';
import { inputSchemaOf } from '../src/catalogue/input-schema.ts';
import type { Operation, OwnOperation } from '../src/catalogue/operation.ts';
import { HOSTED } from '../src/gumloop/hosted-table.ts';

function table(head: string[], rows: string[][]): string {
  const line = (cells: string[]): string => `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [head, head.map(() => '---'), ...rows].map(line).join('\n');
}

function argumentsOf(operation: Operation): string {
  const { properties, required = [] } = inputSchemaOf(operation);
  return Object.keys(properties)
    .map((key) => (required.includes(key) ? `**${key}**` : key))
    .join(', ');
}

function operationsTable(isWanted: (operation: OwnOperation) => boolean | undefined): string {
  const rows = OPERATIONS.filter(isWanted).map((each) => [
    `\`${each.name}\``,
    each.title,
    each.class,
    each.scope,
    argumentsOf(each),
    each.result,
  ]);
  return table(['Operation', 'Does', 'Class', 'Scope', 'Arguments', 'Result'], rows);
}

export function operationsPage(): string {
  const hosted = [...HOSTED.values()].map((each) => [
    `\`${each.name}\``,
    each.class,
    `\`${each.method} ${each.path}\``,
  ]);
  return `# Operations

An operation is one thing that the server can do. To find the one for a job, such as checking that a connection still works,
search by a word, and then ask for its arguments:

\`\`\`sh
countersign tools check connection
countersign schema check_connection --select input_schema.required
\`\`\`

\`\`\`json
{ "input_schema": { "required": ["connection"] } }
\`\`\`

Each argument is a flag of the command:

\`\`\`sh
countersign check-connection --connection shop
\`\`\`

\`\`\`json
{ "ok": true }
\`\`\`

The same operation is the REST route \`POST /api/v1/operations/check_connection\`. An MCP client calls it through the tool
\`read_operation\`, and reads its schema from \`get_help\`, with the name as the topic.

In the tables, required arguments are bold. The class \`read\` changes nothing, \`draft\` changes only what is not live, and \`write\`
is everything else. A key needs the [scope](people.md#roles-and-scopes). Each result is a schema of that name in the
[OpenAPI document](rest.md#results). \`npx vitest run test/clients/reference -u\` generates this page.

## Default MCP tools

${operationsTable(({ tool }) => tool)}

## Through read_operation

${operationsTable((each) => !each.tool && !each.forPeople && each.class === 'read')}

## Through write_operation

${operationsTable((each) => !each.tool && !each.forPeople && each.class !== 'read')}

## For people only

The CLI, REST and the web app serve these, and no MCP tool reaches them.

${operationsTable(({ forPeople }) => forPeople)}

## On a Gumloop account

[Accounts](accounts.md) says how to set one up. Every \`write\` needs \`confirm\`.

${table(['Operation', 'Class', 'Route'], hosted)}
`;
}
