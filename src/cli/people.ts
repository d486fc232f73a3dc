import { once } from 'node:events';
import { type Command, Option } from 'commander';
import type { ResultOf } from '../catalogue/types.ts';
import type { Json } from '../core/json.ts';
import { call, isForPerson, print } from './kit.ts';

export function addPeopleCommands(program: Command): void {
  program
    .command('open')
    .description('sign the owner in to the web app')
    .argument('[path]', 'the page to go on to, such as /runs')
    .option('--print', 'only print the link, as is done anyway off a terminal')
    .action(async (next: string | undefined, options: { print?: boolean }) => {
      const { url, expires_at } = await call('create_sign_in_link', { next });
      await print({ url, expires_at }, `This link signs the owner in, once and within ten minutes:\n${url}`);
      if (options.print || !isForPerson()) return;
      const { default: open } = await import('open');
      // If no browser starts, the user can still open the printed link.
      await open(url).catch(() => {});
    });
  addKeyCommands(program.command('keys').description('make, list and revoke keys'));
  program
    .command('audit')
    .description('write the whole audit log to stdout, newest first')
    .addOption(new Option('--format <format>', 'JSON lines or CSV').choices(['jsonl', 'csv']).default('jsonl'))
    .option('--event <event>', 'only this event, such as ask.accepted')
    .option('--subject <id>', 'only entries about this id')
    .action(async (filter: object) => {
      for await (const { text } of pagesOf('export_audit', filter)) {
        if (!process.stdout.write(text)) await once(process.stdout, 'drain');
      }
    });
}

function addKeyCommands(keys: Command): void {
  keys
    .command('create')
    .description('make a key, which is shown once')
    .requiredOption('--name <name>', 'what the key is for')
    .option(
      '--scopes <a,b>',
      'any of read, author, run, gateway, connect, approve, admin (default: read,author,run)',
      (text, earlier: string[] = []) => [...earlier, ...text.split(/[\s,]+/).filter(Boolean)],
    )
    .action(async (input: object) => print(await call('create_key', input)));
  keys
    .command('list')
    .description('list keys and connected MCP clients')
    .action(async () => {
      const items: Json[] = [];
      for await (const page of pagesOf('list_keys')) items.push(...page.items);
      await print({ items });
    });
  keys
    .command('revoke')
    .argument('<key>', "the key's id or name")
    .description('revoke a key, or disconnect an MCP client')
    .action(async (id: string) => print(await call('revoke_key', { id })));
}

async function* pagesOf<Name extends 'export_audit' | 'list_keys'>(
  name: Name,
  input: object = {},
): AsyncGenerator<ResultOf<Name>> {
  let cursor: string | undefined;
  do {
    const page = await call<'export_audit' | 'list_keys', object>(name, { ...input, cursor });
    yield page as ResultOf<Name>;
    cursor = page.next_cursor ?? undefined;
  } while (cursor);
}
