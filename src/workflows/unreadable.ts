import { Fault } from '../core/fault.ts';
import { LANGUAGE } from './schema.ts';
import type { Source } from './source.ts';

/**
 * Why a stored version of a workflow or an agent must not run, if so. Compiling leaves out whatever it cannot read, and
 * that may be an ask or a condition, so a version with any error runs nothing. `what` names the version.
 */
export function faultOfStored(what: string, source: Source, language: number = LANGUAGE): Fault | undefined {
  const error = source.diagnostics.find(({ severity }) => severity === 'error');
  const cause =
    language > LANGUAGE
      ? `It is written in language ${language}, and this Countersign knows languages up to ${LANGUAGE}. Upgrade Countersign.`
      : error &&
        `Line ${error.line}: ${error.message} Correct its source and make that live, or go back to the Countersign that stored it.`;
  return cause ? new Fault('unreadable_version', `${what} cannot be read, so it runs nothing. ${cause}`) : undefined;
}
