import { readdirSync, readFileSync } from 'node:fs';
import { findOperation, OPERATIONS } from '../../catalogue/index.ts';
import { jsonSchemaOf, type Operation } from '../../catalogue/operation.ts';
import type * as Result from '../../catalogue/results/index.ts';
import { divisible } from '../../core/cuts.ts';
import { Fault } from '../../core/fault.ts';
import { own } from '../../core/json.ts';
import { matches, pageOf } from '../../core/page.ts';
import { didYouMean } from '../../core/suggest.ts';
import { packageFile } from '../../settings/package.ts';
import type { Call } from '../call.ts';
import type { Listable } from '../handler.ts';
import type { HelpIndex, Match } from './help-index.ts';

interface Section {
  heading: string;
  text: string;
}

let manual: Map<string, Section[]> | undefined;

function splitAt(headings: RegExp, markdown: string): Section[] {
  return markdown.split(headings).map((text) => ({ heading: /^#+ (.*)/.exec(text)?.[1]?.trim() ?? '', text }));
}

/** The manual's pages by name, each split at its second-level headings. */
function pages(): Map<string, Section[]> {
  manual ??= new Map(
    readdirSync(packageFile('docs'))
      .filter((file) => file.endsWith('.md'))
      .map((file) => [
        file.slice(0, -'.md'.length),
        splitAt(/^(?=## )/m, readFileSync(packageFile('docs', file), 'utf8')),
      ]),
  );
  return manual;
}

function operationsFor({ caller }: Call): Operation[] {
  return OPERATIONS.filter(({ forPeople }) => !forPeople || caller.via !== 'mcp');
}

function operationHelp({ name, title, description, scope, class: effect, input }: Operation): Result.OperationHelp {
  return { name, title, description, scope, class: effect, input_schema: jsonSchemaOf(input) };
}

const RESULTS = 5;
const BEST_CHARACTERS = 3_000;
const OTHER_CHARACTERS = 400;

let index: Promise<HelpIndex> | undefined;

/** Apps whose page has another name. */
const PAGE_ALIASES = { slack: 'chat', telegram: 'chat', imap: 'mail', smtp: 'mail', gmail: 'google' };

async function buildIndex(): Promise<HelpIndex> {
  const { HelpIndex } = await import('./help-index.ts');
  return HelpIndex.of([
    ...[...pages()].flatMap(([topic, sections]) =>
      sections.map(({ heading, text }) => ({ topic, section: heading, title: sections[0]?.heading ?? '', text })),
    ),
    ...OPERATIONS.map(({ name, title, description }) => ({ topic: name, title, text: description })),
  ]);
}

/** From the start of the place if that shows the passage which matched, and otherwise from that passage. */
function excerptOf({ place: { text }, offset }: Match, length: number): string {
  if (text.length <= length || offset < length / 2) return text.slice(0, length);
  return `… ${text.slice(offset, offset + length)}`;
}

async function search(query: string, call: Call): Promise<Result.HelpMatches> {
  index ??= buildIndex();
  const offered = new Set(operationsFor(call).map(({ name }) => name));
  const results = (await index)
    .search(query)
    .filter(({ place }) => place.section !== undefined || offered.has(place.topic))
    .slice(0, RESULTS)
    .map((match, rank) => ({
      topic: match.place.topic,
      section: match.place.section,
      excerpt: excerptOf(match, rank === 0 ? BEST_CHARACTERS : OTHER_CHARACTERS),
    }));
  return { results };
}

const WHOLE_PAGE = '*';
/** A model pays for all that it reads, so it first gets a page's opening sections, up to about this size. */
const OPENING_CHARACTERS = 3_000;
/** The last section of the opening of the pages that a model is told to read before it writes anything. */
const OPENINGS: Record<string, string> = { workflows: 'What else there is', agents: 'Approvals' };

function openingOf(topic: string, sections: readonly Section[]): number {
  const last = own(OPENINGS, topic) ?? own(OPENINGS, `${topic}s`);
  let length = 0;
  const beyond = sections.findIndex(({ text }, index) => {
    length += text.length;
    return index > 0 && (last ? sections[index - 1]?.heading === last : length > OPENING_CHARACTERS);
  });
  return beyond < 0 ? sections.length : beyond;
}

type HelpRequest = { topic?: string; section?: string; query?: string };

/** The pages link to each other as `asks.md#unknown-outcomes`, and such a link serves as a topic. */
function followLink(request: HelpRequest): HelpRequest {
  const [, topic, anchor] = /^([\w-]+)(?:\.md)?(?:#([\w-]+))?$/.exec(request.topic ?? '') ?? [];
  return topic ? { topic, section: request.section ?? anchor?.replaceAll('-', ' ') } : request;
}

/** The sections whose heading has these words, or else the parts of sections whose own heading has them. */
function sectionsNamed(topic: string, sections: readonly Section[], name: string): Section[] {
  if (name.trim() === '') return [];
  const [opening, ...others] = sections;
  // The page's title comes last, since it often has the words of one of its sections.
  for (const candidates of [others, others.flatMap(({ text }) => splitAt(/^(?=### )/m, text)), [opening as Section]]) {
    const found = candidates.filter(({ heading }) => matches(name, heading));
    if (found.length > 0) return found;
  }
  const headings = sections.map(({ heading }) => heading);
  throw new Fault('not_found', `"${topic}" has no section "${name.trim()}".${didYouMean(name, headings)}`);
}

/** A section may be named twice, or together with a part of it. */
function withoutRepeats(sections: readonly Section[]): Section[] {
  const distinct = [...new Map(sections.map((section) => [section.text, section])).values()];
  return distinct.filter((part) => !distinct.some((whole) => whole !== part && whole.text.includes(part.text)));
}

export async function getHelp(request: HelpRequest, call: Call): Promise<Result.Help> {
  const { topic, section, query } = followLink(request);
  if (topic === undefined) {
    return query
      ? search(query, call)
      : { topics: [...pages()].map(([name, sections]) => ({ topic: name, title: sections[0]?.heading })) };
  }
  const sections = pages().get(own(PAGE_ALIASES, topic) ?? topic) ?? pages().get(`${topic}s`);
  if (!sections) {
    const operation = findOperation(topic);
    if (operation) return operationHelp(operation);
    throw new Fault(
      'not_found',
      `There is no topic "${topic.slice(0, 80)}". The pages are ${[...pages().keys()].join(', ')}; an operation's name works too.`,
    );
  }
  const isWhole = section === undefined || section === WHOLE_PAGE;
  const wanted = isWhole
    ? sections
    : withoutRepeats(section.split(';').flatMap((name) => sectionsNamed(topic, sections, name)));
  const shown = section === undefined && call.caller.via === 'mcp' ? openingOf(topic, sections) : wanted.length;
  return divisible(shown, (count) => {
    const rest = wanted.slice(count).map(({ heading }) => heading);
    return {
      topic,
      text: wanted
        .slice(0, count)
        .map(({ text }) => text)
        .join(''),
      omitted: rest.length > 0 ? [`If you need more, pass any of these as section: ${rest.join('; ')}`] : undefined,
    };
  });
}

export const operationResource: Listable<'operation'> = {
  async list({ search: words, cursor }, call) {
    const found = operationsFor(call).filter(({ name, title, description }) =>
      matches(words, name, title, description),
    );
    return pageOf(
      found.map(({ name, title, class: effect }) => ({ id: name, title, class: effect })),
      cursor,
    );
  },
};
