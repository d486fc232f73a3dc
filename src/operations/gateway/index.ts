import { realKeyOf, withRealKeys } from '../../apps/added/tools.ts';
import { actionOf } from '../../apps/apps.ts';
import { isGatewayCaller } from '../../asks/gateway-caller.ts';
import type { gatewayOperations } from '../../catalogue/gateway.ts';
import { Fault } from '../../core/fault.ts';
import { findNamed, objectId } from '../../core/ids.ts';
import { quote, stringifyJson } from '../../core/json.ts';
import { pageOf, wholeOrPieces } from '../../core/page.ts';
import { didYouMean } from '../../core/suggest.ts';
import type { Call, Handlers } from '../call.ts';
import { waitMsOf } from '../call.ts';
import { usableConnections } from '../connections/access.ts';
import { parameterHandlers } from '../parameters/index.ts';
import { type GatewayTool, gatewayTools, type Offer, offersOf, withdrawal } from './offers.ts';
import { gatewayCall, type Outcome, outcomeOf } from './runs.ts';

// Clients put every tool in front of their model.
const MOST_TOOLS = 200;

type Named = { connection?: string; workflow?: string };

export const gatewayHandlers: Handlers<typeof gatewayOperations> = {
  get_gateway: (_, call) => gatewayView(call),

  async offer_in_gateway({ actions, ...named }, call) {
    const { store, audit } = call.services;
    const offer = await offerOf(named, actions, call);
    const { type, key } = offer;
    const others = (await gatewayTools(call)).filter((tool) => !isOf(tool, offer));
    const count = others.length + Math.max(offer.actions.length, 1);
    if (count > MOST_TOOLS) {
      throw new Fault(
        'too_large',
        `That makes ${count} tools, and the limit is ${MOST_TOOLS}. Name the actions to offer.`,
      );
    }
    const row = { space: call.space, type, key, actions: stringifyJson(offer.actions) };
    await store.commit([
      withdrawal(type, key, call),
      store.db.insertInto('gateway_offers').values(row),
      audit.entry(call.caller, 'gateway.offered', objectId(call.space, type, key), { actions: offer.actions }),
    ]);
    return gatewayView(call);
  },

  async withdraw_from_gateway(named, call) {
    const { store, audit, apps, workflows } = call.services;
    const [type, reference] = oneOf(named);
    const { key } =
      type === 'workflow'
        ? await workflows.find(call.space, reference)
        : findNamed(await apps.connections(call.space), reference, call.space, type);
    await store.commit([
      withdrawal(type, key, call),
      audit.entry(call.caller, 'gateway.withdrawn', objectId(call.space, type, key)),
    ]);
    return gatewayView(call);
  },

  async list_gateway_tools({ cursor }, call) {
    const tools = (await gatewayTools(call)).map(({ name, view }) => ({ name, ...view() }));
    return pageOf(tools, cursor, MOST_TOOLS);
  },

  async call_gateway_tool({ tool, arguments: values = {} }, call) {
    const { target, parameters } = await findTool(tool, call);
    return resultOf(await gatewayCall(target, withRealKeys(parameters, values), call));
  },

  async read_gateway_tool(input, call) {
    if ((await findTool(input.tool, call)).view().read_only) return gatewayHandlers.call_gateway_tool(input, call);
    throw new Fault('read_only', `${input.tool} may change something, and this caller is read-only. Nothing was done.`);
  },

  async get_gateway_result({ run_id, wait_seconds, cursor }, call) {
    const run = await call.services.runs.get(run_id);
    if (run?.space !== call.space || !isGatewayCaller(call.principal, run)) {
      throw new Fault('not_found', `This credential made no call ${quote(run_id)}. Pass the run_id as it was given.`);
    }
    const waitMs = waitMsOf(wait_seconds);
    return resultOf(await outcomeOf(run_id, { workMs: waitMs, personMs: waitMs }, call), cursor);
  },

  async get_gateway_fields({ tool, arguments: input, parameter, ...page }, call) {
    const { target, parameters } = await findTool(tool, call);
    if ('version' in target) throw new Fault('invalid_request', `${tool} has nothing to look up. Its schema is whole.`);
    const step = {
      app: target.connection.app,
      action: target.action,
      connection: target.connection.key,
      input: input && withRealKeys(parameters, input),
      ...page,
    };
    return parameter === undefined
      ? parameterHandlers.resolve_parameters(step, call)
      : parameterHandlers.list_parameter_options({ ...step, parameter: realKeyOf(parameters)(parameter) }, call);
  },
};

function oneOf({ connection, workflow }: Named): [Offer['type'], string] {
  if (connection !== undefined && workflow === undefined) return ['connection', connection];
  if (workflow !== undefined && connection === undefined) return ['workflow', workflow];
  throw new Fault('invalid_request', 'Name either a connection or a workflow.');
}

/** The actions are stored by name, so one that the app gains later is not offered unseen. */
async function offerOf(named: Named, actions: string[] | undefined, call: Call): Promise<Offer> {
  const { apps, workflows } = call.services;
  const [type, reference] = oneOf(named);
  if (type === 'workflow') {
    if (actions) throw new Fault('invalid_request', 'actions go only with a connection. Leave them out.');
    return { type, key: (await workflows.live(call.space, reference)).key, actions: [] };
  }
  const connection = findNamed(await usableConnections(call), reference, call.space, type);
  const app = await apps.find(call.space, connection.app);
  for (const name of actions ?? []) actionOf(app, name);
  return { type, key: connection.key, actions: [...new Set(actions ?? Object.keys(app.actions))] };
}

function isOf({ target }: GatewayTool, { type, key }: Offer): boolean {
  return 'version' in target
    ? type === 'workflow' && target.version.key === key
    : type === 'connection' && target.connection.key === key;
}

async function gatewayView(call: Call): Promise<object> {
  const { services, space } = call;
  const tools = await gatewayTools(call);
  const workflows = services.store.db.selectFrom('workflows').select(['key', 'name']).where('space', '=', space);
  const named = { connection: await services.apps.connections(space), workflow: await workflows.execute() };
  // What has been deleted is left out. Its key is never given again.
  const offers = (await offersOf(call)).flatMap(({ type, key, actions }) => {
    const title = named[type].find((each) => each.key === key)?.name;
    return title === undefined ? [] : { type, key, title, actions: type === 'connection' ? actions : undefined };
  });
  return {
    url: services.link('/mcp/gateway'),
    offers,
    tools: tools.map(({ name, view }) => ({ name, description: view().description })),
  };
}

async function findTool(name: string, call: Call): Promise<GatewayTool> {
  const tools = await gatewayTools(call);
  const tool = tools.find((each) => each.name === name);
  if (tool) return tool;
  const hint = didYouMean(
    name,
    tools.map((each) => each.name),
  );
  throw new Fault('not_found', `The gateway offers no tool ${quote(name)}.${hint} An admin chooses what it offers.`);
}

/** An output that is too long comes as pieces of its JSON text. */
function resultOf(outcome: Outcome, cursor?: string): object {
  if (outcome.status !== 'completed') return outcome;
  const { output, ...head } = outcome;
  return wholeOrPieces(output, cursor, outcome, ({ text, next_cursor }) => ({
    ...head,
    output_text: text,
    next_cursor,
    next: next_cursor ? 'This is a piece of its JSON. get_result with run_id and cursor gives the next.' : undefined,
  }));
}
