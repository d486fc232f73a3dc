import type { Credentials } from '../../../connections/outbound.ts';
import type { JsonObject } from '../../../core/json.ts';
import type { AppSetting } from '../../app.ts';

/** The settings that each kind of `auth` needs. */
const REQUIRED_SETTINGS = {
  none: [],
  bearer: ['token'],
  basic: ['username'],
  header: ['tokenName', 'token'],
  query: ['tokenName', 'token'],
} as const;

type Auth = keyof typeof REQUIRED_SETTINGS;

export const AUTH_SETTINGS: AppSetting[] = [
  {
    key: 'auth',
    label: 'Authentication',
    type: 'text',
    choices: Object.keys(REQUIRED_SETTINGS),
    description: 'When left out, it follows from the other settings.',
  },
  { key: 'token', label: 'Token or API key', type: 'text', secret: true, description: 'For bearer, header and query.' },
  { key: 'tokenName', label: 'Name of the header or query parameter', type: 'text' },
  { key: 'username', label: 'User name', type: 'text', description: 'For basic.' },
  { key: 'password', label: 'Password', type: 'text', secret: true, description: 'For basic.' },
];

function authOf({ auth, token, tokenName, username, password }: JsonObject): Auth {
  if (auth) return auth as Auth;
  if (tokenName) return 'header';
  if (token) return 'bearer';
  return username || password ? 'basic' : 'none';
}

export function missingSettings(settings: JsonObject): string[] {
  const auth = authOf(settings);
  return auth === 'none' ? [] : ['baseUrl', ...REQUIRED_SETTINGS[auth]].filter((key) => !settings[key]);
}

export function credentialsOf(settings: JsonObject): Credentials | undefined {
  const named = { [String(settings.tokenName)]: String(settings.token) };
  switch (authOf(settings)) {
    case 'bearer':
      return { headers: { authorization: `Bearer ${settings.token}` } };
    case 'basic':
      return { headers: { authorization: `Basic ${basicToken(settings)}` } };
    case 'header':
      return { headers: named };
    case 'query':
      return { query: named };
    case 'none':
      return undefined;
  }
}

export function secretsOf(settings: JsonObject): string[] {
  const { token, password } = settings;
  const given = [token, password].filter((secret) => typeof secret === 'string');
  // A query string encodes some characters differently, so mask that spelling too.
  const inQuery = given.map((secret) => String(new URLSearchParams({ '': secret })).slice(1));
  return [...given, ...inQuery, ...(authOf(settings) === 'basic' ? [basicToken(settings)] : [])];
}

export function basicToken({ username = '', password = '' }: JsonObject): string {
  return Buffer.from(`${username}:${password}`).toString('base64');
}
