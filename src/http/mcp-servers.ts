import { listOf, objectOf } from '../apps/added/loose.ts';
import type { McpCallResult } from '../catalogue/results/index.ts';
import type { OperationName, ResultOf } from '../catalogue/types.ts';
import { isObject, type Json } from '../core/json.ts';
import { invoke } from '../operations/invoke.ts';
import type { Services } from '../operations/services.ts';
import { type Http, type HttpContext, readJsonBody, reply } from './context.ts';

const SERVERS = '/api/v1/mcp/servers';

/** For each read-only route: its path under a server, its operation, and its query parameter if it has one. */
const READS = [
  ['', 'retrieve_mcp_server'],
  ['/tools', 'list_mcp_server_tools', 'cursor'],
  ['/resources', 'list_mcp_server_resources', 'cursor'],
  ['/resources/read', 'read_mcp_server_resource', 'uri'],
  ['/prompts', 'list_mcp_server_prompts'],
] as const;

/** Gumloop's routes for MCP servers. `team_id` is ignored, because the key already determines the space. */
export function mountMcpServers(http: Http, services: Services): void {
  const perform = <Name extends OperationName>(
    c: HttpContext,
    name: Name,
    input: object,
  ): Promise<ResultOf<Name, object>> => invoke(services, c.get('caller'), name, input);

  http.get(SERVERS, async (c) => reply(c, await perform(c, 'list_mcp_servers', {})));
  for (const [path, name, parameter] of READS) {
    http.get(`${SERVERS}/:id${path}`, async (c) => {
      const query = parameter && { [parameter]: c.req.query(parameter) };
      return reply(c, await perform(c, name, { server_id: c.req.param('id'), ...query }));
    });
  }
  http.post(`${SERVERS}/:id/prompts/get`, async (c) => {
    const { name, arguments: values } = objectOf(await readJsonBody(c));
    const input = { server_id: c.req.param('id'), name, arguments: values ?? undefined };
    return reply(c, await perform(c, 'get_mcp_server_prompt', input));
  });
  http.post('/api/v1/mcp/tools/call', async (c) => {
    const calls = listOf(objectOf(await readJsonBody(c)).calls)
      .map(objectOf)
      .map((each) => ({ ...each, ref: each.ref ?? undefined }));
    const { results } = await perform(c, 'call_mcp_tools', { calls, confirm: true });
    const isMixed = new Set(results.map(({ status }) => status === 'success')).size > 1;
    const isSdk = c.req.header('user-agent')?.startsWith('python-httpx/');
    return reply(c, { results: isSdk ? results.map(withPlainText) : results }, isMixed ? 207 : 200);
  });
}

/**
 * Gumloop's API reference describes `content` as MCP blocks, but its Python SDK decodes only plain strings. We can
 * recognise the SDK only by the User-Agent of its HTTP library.
 */
function withPlainText({ content, ...result }: McpCallResult): McpCallResult {
  const plain = (block: Json): Json => (isObject(block) && block.type === 'text' ? (block.text ?? '') : block);
  return { ...result, content: content && listOf(content).map(plain) };
}
