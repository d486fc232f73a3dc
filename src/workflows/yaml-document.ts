/**
 * Parses a source's YAML token by token. The library takes microseconds for each token, which for a megabyte comes to
 * seconds, so this lets the caller pause between tokens and stop at a limit. Building the document from the tokens is one
 * call that cannot pause, and takes about a third of the time.
 */
import { Composer, type CST, Document, Lexer, LineCounter, Parser, YAMLParseError } from 'yaml';
import { Fault } from '../core/fault.ts';
import { LIMITS, megabytes } from '../core/limits.ts';

export interface ParsedYaml {
  document: Document;
  lines: LineCounter;
  /** Set where the text passed a limit. The document is then empty. */
  refusal?: { offset: number; cause: string; fix: string };
}

const OPTIONS = {
  intAsBigInt: true,
  keepSourceTokens: true,
  // The library's check takes quadratic time, so `Source` does that job.
  uniqueKeys: false,
  schema: 'core',
  merge: true,
  resolveKnownTags: false,
  logLevel: 'error',
} as const;

const TOKENS_BETWEEN_PAUSES = 2_000;
/** Beside its open lists and mappings, the parser's stack holds the document and the current scalar. */
const MAX_STACK = LIMITS.jsonDepth + 10;

/** Yields wherever it may be paused. `isNew` also applies the limit on digits, which a stored source may predate. */
export function* parseYaml(text: string, isNew: boolean): Generator<undefined, ParsedYaml> {
  if (Buffer.byteLength(text) > LIMITS.sourceBytes) {
    throw new Fault(
      'too_large',
      `The source is over the limit of ${megabytes(LIMITS.sourceBytes)}. Split it, and join the parts with call steps.`,
    );
  }
  const lines = new LineCounter();
  lines.addNewLine(0);
  const parser = new Parser(lines.addNewLine);
  const tokens: CST.Token[] = [];
  const refuse = (cause: string, fix: string): ParsedYaml => ({
    document: new Document(),
    lines,
    refusal: { offset: parser.offset, cause, fix },
  });
  let count = 0;
  for (const lexeme of new Lexer().lex(text)) {
    if (++count % TOKENS_BETWEEN_PAUSES === 0) yield;
    if (parser.stack.length > MAX_STACK)
      return refuse(`It is nested more than ${LIMITS.jsonDepth} levels deep.`, 'Use less nesting.');
    if (isNew && lexeme.length > LIMITS.numberDigits && /^[+-]?\d+$/.test(lexeme))
      return refuse(`It has a number of more than ${LIMITS.numberDigits} digits.`, 'Put it in quotes.');
    for (const token of parser.next(lexeme)) tokens.push(token);
  }
  for (const token of parser.end()) tokens.push(token);
  if (count > TOKENS_BETWEEN_PAUSES) yield;
  const [document = new Document(), second] = new Composer(OPTIONS).compose(tokens, true, text.length);
  if (second)
    document.errors.push(new YAMLParseError([second.range[0], second.range[1]], 'MULTIPLE_DOCS', 'several documents'));
  if (count > TOKENS_BETWEEN_PAUSES) yield;
  return { document, lines };
}

export function parseAtOnce(text: string): ParsedYaml {
  const parsing = parseYaml(text, false);
  for (let step = parsing.next(); ; step = parsing.next()) if (step.done) return step.value;
}
