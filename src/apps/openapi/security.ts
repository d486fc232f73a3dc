import type { Credentials } from '../../connections/outbound.ts';
import { asText, type JsonObject, own } from '../../core/json.ts';
import { OAUTH_SETTINGS } from '../added/oauth-settings.ts';
import type { AppSetting, OAuthProvider } from '../app.ts';
import { basicToken } from '../builtin/http/auth.ts';
import type { SecurityScheme } from './definition.ts';

/**
 * Returns the settings for these schemes. All are optional, because schemes are often alternatives. A connection uses
 * every scheme whose settings it has.
 */
export function securitySettingsOf(schemes: readonly SecurityScheme[]): AppSetting[] {
  const secret = { type: 'text', secret: true } as const;
  const all = schemes.flatMap((scheme): AppSetting[] => {
    switch (scheme.type) {
      case 'apiKey':
        return [{ ...secret, key: scheme.setting, label: `API key (${scheme.place} ${scheme.name})` }];
      case 'basic':
        return [
          { key: 'username', label: 'User name', type: 'text' },
          { ...secret, key: 'password', label: 'Password' },
        ];
      case 'oauth':
        return [
          ...OAUTH_SETTINGS,
          {
            key: 'clientAuthentication',
            label: 'How the client id and secret are sent',
            type: 'text',
            choices: ['post', 'basic'],
            description: 'In the body of the token request (post, the default), or in an HTTP Basic header.',
          },
          {
            key: 'scopes',
            label: 'OAuth scopes',
            type: 'text',
            description: 'Separated by spaces. When left out, it is all that the description lists.',
          },
        ];
      default:
        return [{ ...secret, key: 'token', label: 'Bearer token' }];
    }
  });
  return [...new Map(all.map((setting) => [setting.key, setting])).values()];
}

export function credentialsOf(schemes: readonly SecurityScheme[], settings: JsonObject): Credentials | undefined {
  const headers: Record<string, string> = {};
  const query: Record<string, string> = {};
  for (const scheme of schemes) {
    if (scheme.type === 'bearer' && settings.token) headers.authorization = `Bearer ${settings.token}`;
    if (scheme.type === 'basic' && settings.username) headers.authorization = `Basic ${basicToken(settings)}`;
    const key = scheme.type === 'apiKey' ? own(settings, scheme.setting) : undefined;
    if (scheme.type !== 'apiKey' || key === undefined) continue;
    if (scheme.place !== 'cookie') (scheme.place === 'query' ? query : headers)[scheme.name] = asText(key);
    else headers.cookie = `${headers.cookie ? `${headers.cookie}; ` : ''}${scheme.name}=${key}`;
  }
  const hasQuery = Object.keys(query).length > 0;
  return hasQuery || Object.keys(headers).length > 0 ? { headers, query: hasQuery ? query : undefined } : undefined;
}

export function secretsOf(declared: readonly AppSetting[], settings: JsonObject): string[] {
  const given = declared.flatMap(({ key, secret }) => (secret && settings[key] ? asText(settings[key]) : []));
  return settings.username ? [...given, basicToken(settings)] : given;
}

export function oauthOf(schemes: readonly SecurityScheme[], settings: JsonObject): OAuthProvider | undefined {
  const { clientId, clientAuthentication, scopes } = settings;
  const scheme = schemes.find((each) => each.type === 'oauth');
  if (!scheme || clientId === undefined) return undefined;
  return {
    authorizationUrl: scheme.authorizationUrl ?? '',
    grant: scheme.authorizationUrl ? 'authorization_code' : 'client_credentials',
    tokenUrl: scheme.tokenUrl,
    clientAuthentication: clientAuthentication === 'basic' ? 'basic' : 'post',
    scopes: scopes ? asText(scopes).split(/\s+/) : scheme.scopes,
  };
}
