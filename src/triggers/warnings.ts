import type { Apps } from '../apps/apps.ts';
import type { Contacts } from '../asks/contacts.ts';
import { canSendPersonalLinks } from '../asks/links.ts';
import { requiredApproval } from '../asks/policy.ts';
import { Roster } from '../asks/roster.ts';
import { own } from '../core/json.ts';
import type { Identity } from '../identity/identity.ts';
import { hasTemplate } from '../parameters/given.ts';
import type { Infrastructure } from '../store/open.ts';
import { isCall } from '../workflows/call-depth.ts';
import { allSteps, type Definition } from '../workflows/definition.ts';
import type { Finding, Source } from '../workflows/source.ts';
import { startsByItself } from '../workflows/trigger.ts';
import type { Version, Workflows } from '../workflows/workflows.ts';

/** A version, or a draft that has been checked. */
export type BoundSource = Pick<Version, 'space' | 'key' | 'definition' | 'bindings'>;

const LOOPBACK = /^(127(\.\d+){3}|\[::1\]|(.+\.)?localhost)$/;

/** Reports each warning at the line of its step, or else at that of the trigger. */
export function reportWarnings(source: Source, { steps }: Definition, warnings: readonly Finding[]): void {
  for (const warning of warnings) {
    const step = allSteps(steps).find(({ id }) => id === warning.step);
    source.report(step?.at ?? ['trigger'], { severity: 'warning', ...warning });
  }
}

/** Warns if this server's links reach only this machine, or if its triggers would stop at a reboot. */
export function reachWarnings(infra: Infrastructure, { definition }: BoundSource, hasUrl: boolean): Finding[] {
  const { steps, failureNotify } = definition;
  const { hostname, origin } = new URL(infra.link(''));
  const notifies = failureNotify.length > 0 || allSteps(steps).some((step) => step.ask?.rules.notify);
  const warnings: Finding[] = [];
  if (LOOPBACK.test(hostname) && (hasUrl || notifies)) {
    warnings.push({
      code: 'local_links',
      message: `${hasUrl ? 'Its URL and links' : 'Links in notices'} work only on this machine, at ${origin}.`,
      fix: "Set COUNTERSIGN_PUBLIC_URL to the server's public address.",
    });
  }
  if (infra.isBackground && startsByItself(definition)) {
    warnings.push({
      code: 'stops_at_reboot',
      message:
        'This server was started in the background, so after a reboot the trigger is off until a client starts it again.',
      fix: 'Run the server as a service to keep it on.',
      next: [{ to: 'see how', read: 'deployment' }],
    });
  }
  return warnings;
}

/** Warns of asks that notify nobody. No one is watching when a trigger starts a run, so they may go unseen. */
export function silenceWarnings({ definition }: BoundSource, isAnyoneTold: boolean): Finding[] {
  const silent = allSteps(definition.steps).filter(({ ask }) => ask && !ask.rules.notify?.length);
  if (!startsByItself(definition) || silent.length === 0 || isAnyoneTold) return [];
  const ids = silent.slice(0, 10).map(({ id }) => id);
  const message = `Nobody is told when ${ids.join(', ')} asks: the ask only waits in the inbox.`;
  const fix =
    'To have it announced, add notify: [CONNECTION] to the ask, naming a connection to mail, a chat or a webhook. Or have approvers choose a channel in their profile.';
  return [{ code: 'ask_unannounced', step: ids[0], message, fix }];
}

/**
 * Warns of email notices that have no recipient. They are sent to the connection's own `from` address, which may be a
 * mailbox that nobody reads.
 */
export async function recipientWarnings(
  deps: { apps: Apps },
  { space, definition, bindings }: BoundSource,
): Promise<Finding[]> {
  const unaddressed: { step?: string; names?: readonly string[] }[] = [
    ...allSteps(definition.steps).flatMap(({ id, ask }) =>
      ask && ask.approvers === undefined ? { step: id, names: ask.rules.notify } : [],
    ),
    { names: definition.failureNotify },
  ];
  return (await deps.apps.channels(space)).flatMap(({ app, connection: { key, name, settings } }) => {
    const preset = app.channel?.defaultAddress?.(settings);
    const first = unaddressed.find(({ names }) => names?.some((each) => own(bindings.connections, each) === key));
    if (!preset?.isGuess || !first) return [];
    return {
      code: 'notices_to_sender',
      step: first.step,
      message: `Notices through "${name}" that name nobody go to its own address, ${preset.address}.`,
      fix: 'If nobody reads that, have its owner set noticesTo in the web app.',
    };
  });
}

/** Warns of asks that name an approver who has no account and would be sent no personal link. */
export async function approverWarnings(
  deps: { apps: Apps; identity: Identity },
  { space, definition, bindings }: BoundSource,
  defaultNotify: readonly string[],
): Promise<Finding[]> {
  const roster = await Roster.read(deps.identity, space);
  const connections = new Map((await deps.apps.connections(space)).map((connection) => [connection.key, connection]));
  const carriers = (await deps.apps.channels(space)).filter((channel) => canSendPersonalLinks(channel, roster));
  return allSteps(definition.steps).flatMap((step) => {
    const { approvers = [], notify } = step.ask?.rules ?? {};
    const outsider = approvers.find((name) => !hasTemplate(name) && roster.person(name).standing === 'outsider');
    if (outsider === undefined) return [];
    const gated = connections.get(own(bindings.steps, step.id)?.target ?? '');
    const isByPolicy = gated && requiredApproval(gated.policy, 'write', 'workflow') !== 'nothing';
    const keys = notify?.map((name) => own(bindings.connections, name) ?? '') ?? defaultNotify;
    if (!isByPolicy && carriers.some(({ connection }) => keys.includes(connection.key))) return [];
    return {
      code: 'approver_unreachable',
      step: step.id,
      message: isByPolicy
        ? `${outsider} has no account, and what the ask policy of "${gated.name}" asks about takes a member's answer.`
        : `${outsider} has no account, and would be sent no personal link to answer by.`,
      fix: `Invite them as an approver${isByPolicy ? '' : ', or name under notify an smtp connection that an admin owns'}.`,
    };
  });
}

/** Warns of notices through a chat that would be for someone who has linked no account to it. */
export async function unlinkedWarnings(
  deps: { apps: Apps; identity: Identity; contacts: Contacts },
  { space, definition, bindings }: BoundSource,
): Promise<Finding[]> {
  const roster = await Roster.read(deps.identity, space);
  const findings: Finding[] = [];
  for (const connected of await deps.apps.channels(space)) {
    const { channel } = connected.app;
    const { key, name, ownerId, settings } = connected.connection;
    if (channel?.reaches !== 'contact') continue;
    const isNamedIn = (names: readonly string[] = []): boolean =>
      names.some((each) => own(bindings.connections, each) === key);
    const rules = allSteps(definition.steps).flatMap(({ ask }) =>
      ask && isNamedIn(ask.rules.notify) ? ask.rules : [],
    );
    const getsFailures = isNamedIn(definition.failureNotify) && !channel.defaultAddress?.(settings);
    const linked = (await deps.contacts.of(connected)).map(({ person_id }) => person_id);
    const unlinked = [
      ...rules.flatMap(({ approvers = [] }) => approvers),
      ...(getsFailures && ownerId ? [ownerId] : []),
    ]
      .map((each) => roster.person(each))
      .filter(
        ({ standing, personId, email }) =>
          !standing && !linked.includes(personId) && !(email && channel.chat?.directory),
      );
    if (unlinked.length === 0) continue;
    findings.push({
      code: 'not_linked',
      message: `Notices through "${name}" cannot reach ${[...new Set(unlinked.map((each) => each.email ?? each.name))].join(', ')} yet.`,
      fix: 'Have them link their account in their profile. What waits for them is sent then.',
    });
  }
  return findings;
}

/** Warns of live workflows that call this one, which they cannot do once it has `concurrency`. */
export async function callerWarnings(
  deps: { workflows: Workflows },
  { space, key, definition }: BoundSource,
): Promise<Finding[]> {
  if (!definition.concurrency) return [];
  const callers = (await deps.workflows.allLive(space)).filter(({ definition: { steps }, bindings }) =>
    allSteps(steps).some((step) => isCall(step) && own(bindings.steps, step.id)?.target === key),
  );
  return callers.slice(0, 10).map((caller) => ({
    code: 'callers_will_fail',
    message: `"${caller.definition.name}" calls this workflow, and that step now fails, since a workflow with concurrency cannot be called.`,
    fix: 'Move concurrency to the caller.',
  }));
}
