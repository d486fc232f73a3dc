import { Fault } from '../../core/fault.ts';
import { isObject, type Json, type JsonObject, own } from '../../core/json.ts';
import { clip, listOf, objectOf, textOf } from '../added/loose.ts';
import { SchemaReader } from '../added/schema-fields.ts';
import type { ApiDefinition, ApiOperation, SecurityScheme } from './definition.ts';
import { inputsOf, uniqueKey } from './inputs.ts';

const METHODS = ['get', 'head', 'post', 'put', 'patch', 'delete', 'options'];

/**
 * Extracts what is needed to call the API from a parsed description. `address` is the URL that it came from, if any.
 */
export function describeApi(document: Json, address?: string): ApiDefinition {
  const root = objectOf(document);
  if (!/^3(\.[01](\.|$)|$)/.test(String(root.openapi))) {
    const found = root.openapi ? `OpenAPI ${root.openapi}` : root.swaggerVersion && `Swagger ${root.swaggerVersion}`;
    throw new Fault(
      'invalid_description',
      found
        ? `It is ${found}, and Countersign reads OpenAPI 3.0 and 3.1 and Swagger 2.0. Convert it first.`
        : 'It has no "openapi" field, so it is not an OpenAPI description. Give the JSON or YAML file itself.',
    );
  }
  const reader = new SchemaReader(root);
  const server = serverOf(listOf(root.servers).length > 0 ? root.servers : [{ url: '/' }], address);
  const schemes = schemesOf(reader, root, server);
  const operations = new Map<string, ApiOperation>();
  for (const [path, value] of Object.entries(objectOf(root.paths))) {
    const item = path.startsWith('/') ? reader.resolve(value) : {};
    for (const method of METHODS) {
      const operation = item[method];
      if (!isObject(operation)) continue;
      const name = keyFrom(textOf(operation.operationId) ?? '') || keyFrom(`${method} ${path}`);
      const lead = `${operation.deprecated ? 'Deprecated. ' : ''}${method.toUpperCase()} ${path}.`;
      operations.set(uniqueKey(name, operations), {
        method: method.toUpperCase(),
        path,
        server: serverOf(operation.servers ?? item.servers, address),
        title: clip(textOf(operation.summary) ?? name, 120),
        description: clip(`${lead} ${textOf(operation.description) ?? ''}`, 600).trim(),
        ...inputsOf(reader, { path, item, operation, schemes }),
      });
    }
  }
  if (operations.size === 0) throw new Fault('invalid_description', 'It has no operations under "paths". Check it.');
  const info = objectOf(root.info);
  return {
    title: clip(textOf(info.title) ?? 'API', 100),
    description: clip(textOf(info.summary) ?? textOf(info.description) ?? '', 500),
    server,
    mayBePrivate: address === undefined || URL.parse(server ?? '')?.hostname === new URL(address).hostname,
    schemes,
    isOpen: schemes.length === 0 || listOf(root.security).some((need) => Object.keys(objectOf(need)).length === 0),
    operations: Object.fromEntries(operations),
  };
}

function keyFrom(text: string): string {
  return text.replace(/\W+/g, '_').replace(/^_+|_+$/g, '');
}

function serverOf(servers: Json | undefined, address: string | undefined): string | undefined {
  const { url, variables } = objectOf(listOf(servers)[0]);
  const filled = textOf(url)?.replace(/\{([^}]+)\}/g, (whole, name) =>
    String(objectOf(own(objectOf(variables), name)).default ?? whole),
  );
  const parsed = filled === undefined || filled.includes('{') ? null : URL.parse(filled, address);
  return parsed && /^https?:$/.test(parsed.protocol)
    ? (parsed.origin + parsed.pathname).replace(/\/+$/, '')
    : undefined;
}

function schemesOf(reader: SchemaReader, root: JsonObject, server: string | undefined): SecurityScheme[] {
  const all = Object.entries(objectOf(objectOf(root.components).securitySchemes)).map(
    ([id, scheme]) => [id, reader.resolve(scheme)] as const,
  );
  const hasOneKey = all.filter(([, { type }]) => type === 'apiKey').length === 1;
  const absolute = (url: Json | undefined): string | undefined =>
    typeof url === 'string' ? URL.parse(url, server && `${server}/`)?.href : undefined;
  return all.flatMap(([id, scheme]): SecurityScheme[] => {
    if (scheme.type === 'apiKey') {
      const place = scheme.in === 'query' || scheme.in === 'cookie' ? scheme.in : 'header';
      return [{ type: 'apiKey', setting: hasOneKey ? 'apiKey' : keyFrom(id), place, name: String(scheme.name) }];
    }
    if (scheme.type === 'http') {
      const type = String(scheme.scheme).toLowerCase();
      return type === 'basic' || type === 'bearer' ? [{ type }] : [];
    }
    if (scheme.type !== 'oauth2' && scheme.type !== 'openIdConnect') return [];
    const flows = objectOf(scheme.flows);
    const flow = objectOf(flows.authorizationCode ?? flows.clientCredentials);
    const tokenUrl = absolute(flow.tokenUrl);
    // For every flow, also accept a bearer token that was obtained elsewhere.
    if (!tokenUrl) return [{ type: 'bearer' }];
    const authorizationUrl = absolute(flow.authorizationUrl);
    return [
      { type: 'bearer' },
      { type: 'oauth', authorizationUrl, tokenUrl, scopes: Object.keys(objectOf(flow.scopes)) },
    ];
  });
}
