import type { AppSetting } from '../app.ts';

/**
 * Settings for the user's own OAuth client. Both are optional, because the apps that use them can also be connected in
 * other ways.
 */
export const OAUTH_SETTINGS: readonly AppSetting[] = [
  { key: 'clientId', label: 'OAuth client id', type: 'text', description: 'To sign in through your own OAuth client.' },
  { key: 'clientSecret', label: 'OAuth client secret', type: 'text', secret: true },
];
