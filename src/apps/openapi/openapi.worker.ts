// Reads a description off the main thread: a large one takes seconds, and hundreds of megabytes while it is parsed.
import { parse } from 'yaml';
import { Fault, messageOf } from '../../core/fault.ts';
import { isObject, type Json, parseJson } from '../../core/json.ts';
import { serveJobs } from '../../workers/serve.ts';
import { describeApi } from './describe.ts';
import { fromSwagger } from './swagger.ts';

export type DescriptionJob = { text: string; address?: string };

// A description may give every operation the same responses by alias, far more often than the default of 100.
const YAML_OPTIONS = { merge: true, logLevel: 'error', maxAliasCount: 10_000 } as const;

function parseDescription(text: string): Json {
  try {
    // YAML would read JSON too, many times more slowly.
    return /^\s*\{/.test(text) ? parseJson(text) : parse(text, YAML_OPTIONS);
  } catch (error) {
    const [cause] = messageOf(error).split(/:?\n/);
    throw new Fault(
      'invalid_description',
      `It is not valid JSON or YAML (${cause}). Correct it, and save it as UTF-8.`,
    );
  }
}

serveJobs(async ({ text, address }: DescriptionJob, { retire }) => {
  // Descriptions are added rarely, so the memory is worth more than a warm thread.
  retire();
  const parsed = parseDescription(text);
  const document = isObject(parsed) && parsed.swagger ? await fromSwagger(parsed, address) : parsed;
  return describeApi(document, address);
});
