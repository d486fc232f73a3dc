// Each request for approval is a run of one effect: see `engine/approval-request.ts`. Its end is the decision.
import { resolve } from 'node:path/posix';
import { CODING_AGENT } from '../../apps/builtin/coding-agent/index.ts';
import { gatewayKeyPrefix, isGatewayCaller } from '../../asks/gateway-caller.ts';
import { askUrl } from '../../asks/view.ts';
import type * as Result from '../../catalogue/results/index.ts';
import type { ruleOperations } from '../../catalogue/rules.ts';
import { Fault } from '../../core/fault.ts';
import { digest, newSecret } from '../../core/ids.ts';
import { sortedKeys, stringifyJson } from '../../core/json.ts';
import type { ApprovalRequest } from '../../engine/approval-request.ts';
import { errorOf } from '../../engine/engine.ts';
import { EFFECT_PATH } from '../../engine/programs.ts';
import type { LoadedRun } from '../../engine/waiters.ts';
import { maskCall } from '../../rules/masking.ts';
import { readingsOf } from '../../rules/readings.ts';
import { isFinished } from '../../store/runs/states.ts';
import { retryOnConflict } from '../../store/store.ts';
import { type Call, waitMsOf } from '../call.ts';
import type { Handlers } from '../handler.ts';

type RuleHandlers = Handlers<typeof ruleOperations>;

/** How long the rules may take on a busy server, before the caller is told to come back. */
const WORK_MS = 10_000;
/** How soon a requester that has gone is noticed. */
const PRESENCE_MS = 1_000;
const DAY_SECONDS = 86_400;

export const requestApproval: RuleHandlers['request_approval'] = async (input, call) => {
  const { services, space, principal, caller } = call;
  const { engine } = services;
  const { action, session, client, folder, project, real_paths, idempotency_key = newSecret() } = input;
  const { connection } = await services.apps.connect(principal, CODING_AGENT, input.connection);
  const workplace = { client, folder: folder && resolve(folder), project: project && resolve(project), real_paths };
  const masked = maskCall(input.arguments, real_paths, services.secrets.derive('secret masks'));
  const shownPlace = { ...workplace, real_paths: masked.real_paths };
  const asked = { kind: 'request', name: action, input: masked.values, workplace: shownPlace, session } as const;
  const request: ApprovalRequest = {
    ...asked,
    sealed: masked.secrets && services.secrets.seal(JSON.stringify(masked.secrets)),
    expires_in_ms: (input.expires_in_seconds ?? DAY_SECONDS) * 1000,
  };
  let loaded: LoadedRun = await engine.start(
    {
      ...{
        space,
        program: 'effect',
        subject: connection.key,
        version: null,
        cause: 'request',
        started_by: principal.personId,
      },
      input: request,
      // The call is part of the key, so that a key which was used before cannot bring its decision to another call.
      idempotency_key: gatewayKeyPrefix(principal) + digest(stringifyJson([idempotency_key, sortedKeys(asked)])),
    },
    WORK_MS,
  );
  const until = performance.now() + waitMsOf(input.wait_seconds);
  for (
    let left = until - performance.now();
    left >= 1 && !isFinished(loaded.run.state);
    left = until - performance.now()
  ) {
    const [began, sliceMs] = [performance.now(), Math.min(left, PRESENCE_MS)];
    loaded = await engine.wait(loaded.run.id, sliceMs, sliceMs);
    if (caller.hasLeft?.())
      return input.withdraw_on_disconnect
        ? withdrawApproval({ run_id: loaded.run.id }, call)
        : decisionOf(loaded, call);
    // A wait that ends early with nothing decided means that the server is stopping.
    if (performance.now() - began < sliceMs / 2) break;
  }
  const decision = await decisionOf(loaded, call);
  const parts =
    decision.decision === 'allowed' && decision.rules
      ? readingsOf(input.arguments, { ...workplace, action }, true).parts
      : [];
  const paths = [...new Set(parts.flatMap((part) => part.paths))];
  return { ...decision, paths: paths.length > 0 ? paths : undefined, idempotency_key };
};

export const withdrawApproval: RuleHandlers['withdraw_approval'] = ({ run_id }, call) =>
  retryOnConflict(async () => {
    const { runs, store, engine } = call.services;
    const run = await runs.get(run_id);
    if (run?.space !== call.space || run.cause !== 'request' || !isGatewayCaller(call.principal, run))
      throw new Fault(
        'not_found',
        `This credential made no request "${run_id.slice(0, 80)}". Pass the run_id as it was given.`,
      );
    if (!isFinished(run.state)) await store.commit(engine.cancel(run));
    return decisionOf(await engine.wait(run_id, 0), call);
  });

async function decisionOf({ run, records }: LoadedRun, { services }: Call): Promise<Result.ApprovalDecision> {
  const run_id = run.id;
  if (run.state === 'completed') {
    const rules = (records ?? (await services.runs.journals.read(run))).step(EFFECT_PATH)?.rules ?? undefined;
    return {
      decision: 'allowed',
      reason: rules ? `The rule "${rules.join('" and "')}" allows it.` : 'A person accepted it.',
      rules,
      run_id,
    };
  }
  if (isFinished(run.state)) {
    const { message = 'The request was withdrawn.', details } = errorOf(run) ?? {};
    return {
      decision: 'denied',
      reason: message,
      rules: typeof details?.rule === 'string' ? [details.rule] : undefined,
      run_id,
    };
  }
  const [ask] = (await services.asks.pending(run_id, 1)).asks;
  const reason = 'It is not decided yet. Do not run it. Repeat this request with its idempotency_key.';
  return { decision: 'pending', reason, run_id, action_request_id: ask?.id, url: ask && askUrl(services, ask) };
}
