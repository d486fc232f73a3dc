import { questionsSchema } from '../../agents/tool-schemas.ts';
import { toolDescription, toolNames, toolSchema } from '../../apps/added/tools.ts';
import { isGroup, type Parameter } from '../../apps/app.ts';
import { GATEWAY_TOOLS } from '../../catalogue/gateway.ts';
import { type Connection, mayUse } from '../../connections/connections.ts';
import { isFault } from '../../core/fault.ts';
import { type JsonObject, own, parseJson } from '../../core/json.ts';
import type { Change } from '../../store/store.ts';
import { inputsOf } from '../../workflows/trigger.ts';
import type { Version } from '../../workflows/workflows.ts';
import type { Call } from '../call.ts';

export type Offer = { type: 'connection' | 'workflow'; key: string; actions: string[] };

export type Target = { connection: Connection; action: string } | { version: Version };

export interface GatewayTool {
  name: string;
  target: Target;
  /** Those of an action, whose keys its schema may rename. A workflow's inputs all have names that a tool can use. */
  parameters: readonly Parameter[];
  /** Built only for a listing. */
  view(): { title: string; description: string; input_schema: JsonObject; read_only: boolean; has_lookups: boolean };
}

export async function offersOf({ services, space }: Call): Promise<Offer[]> {
  const offers = services.store.db.selectFrom('gateway_offers').selectAll().where('space', '=', space);
  const rows = await offers.orderBy('type').orderBy('key').execute();
  return rows.map(({ type, key, actions }) => ({ type: type as Offer['type'], key, actions: parseJson(actions) }));
}

export function withdrawal(type: Offer['type'], key: string, { services, space }: Call): Change {
  return services.store.db.deleteFrom('gateway_offers').where((where) => where.and({ space, type, key }));
}

/** The tools that the caller is offered. Names are settled among all offers, so they are the same for everyone. */
export async function gatewayTools(call: Call): Promise<GatewayTool[]> {
  const found = await Promise.all(
    (await offersOf(call)).map((offer) =>
      // What has been deleted or unpublished offers nothing, and hides nothing else.
      (offer.type === 'workflow' ? workflowTools(offer, call) : actionTools(offer, call)).catch((error) => {
        if (isFault(error)) return [];
        throw error;
      }),
    ),
  );
  const tools = found.flat();
  const names = toolNames(tools, Object.keys(GATEWAY_TOOLS));
  return tools
    .map((tool, index) => ({ ...tool, name: names[index] as string }))
    .filter(({ target }) => 'version' in target || mayUse(target.connection, call.principal.personId));
}

type Wish = GatewayTool & { id: string };

async function actionTools({ key, actions }: Offer, { services, space }: Call): Promise<Wish[]> {
  const { app, connection } = await services.apps.bound(space, key);
  return actions.flatMap((name) => {
    const action = own(app.actions, name);
    if (!action) return [];
    const isRead = action.class === 'read';
    const asks = connection.policy === 'all' || (!isRead && connection.policy !== 'never');
    const lead = `${action.title}, on ${connection.name}.${asks ? ' It may wait for a person to accept it.' : ''}`;
    return {
      id: `${key}/${name}`,
      name: `${connection.name}_${name}`,
      target: { connection, action: name },
      parameters: action.parameters,
      view: () => ({
        title: action.title,
        description: toolDescription(`${lead} ${action.description}`.trim()),
        input_schema: toolSchema(action.parameters),
        read_only: isRead,
        has_lookups: action.parameters.some((each) => isGroup(each) || each.lookup || each.type === 'embedded'),
      }),
    };
  });
}

async function workflowTools({ key }: Offer, { services, space }: Call): Promise<Wish[]> {
  const version = await services.workflows.bound(space, key);
  const { name, description = '', trigger } = version.definition;
  const inputs = inputsOf(trigger);
  const view: GatewayTool['view'] = () => ({
    title: name,
    description: toolDescription(`Run the workflow "${name}". It may wait for a person. ${description}`.trim()),
    input_schema: inputs ? questionsSchema(inputs) : { type: 'object', properties: {}, additionalProperties: true },
    read_only: false,
    has_lookups: false,
  });
  return [{ id: key, name: key, target: { version }, parameters: [], view }];
}
