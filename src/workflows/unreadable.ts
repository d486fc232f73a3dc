import { Fault } from '../core/fault.ts';
import { LANGUAGE } from './schema.ts';
import type { Source } from './source.ts';

/**
 * The reason why a stored version of a workflow or an agent must not run, if there is one. The compiler leaves out whatever
 * it cannot read, which could be an ask or a condition, so a version with any error does not run at all. `what` names the
 * version in the message.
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
