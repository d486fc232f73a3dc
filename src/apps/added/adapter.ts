import type { Network } from '../../connections/addresses.ts';
import type { Secrets } from '../../connections/secrets.ts';
import type { Infrastructure } from '../../store/open.ts';
import type { App } from '../app.ts';
import type { AddedApps } from './added-apps.ts';

export const APP_KINDS = ['piece', 'openapi', 'mcp', 'path'] as const;
export type AppKind = (typeof APP_KINDS)[number];

/** The fields needed to list an app without loading it. Only an added app has a `kind`. */
export interface AppSummary extends Pick<App, 'key' | 'name' | 'description' | 'standing'> {
  kind?: AppKind;
  /** Actions that have changed, and may not be called until a person reviews them. */
  held?: readonly string[];
}

export interface AddedApp extends Required<AppSummary> {
  space: string;
  network: Network;
  revision: string;
}

/** What the server's owner lets one piece do beyond reading its own files. */
export interface PiecePermissions {
  read?: string[];
  write?: string[];
  /** Allows it to start programs and threads and to load native code. This also removes the limits on file access. */
  programs?: boolean;
}

/** A request to add an app. */
export interface AddAppRequest {
  /** The part of the source after the colon, such as the URL in `openapi:URL`. */
  target: string;
  /** The content of the file that `target` names, if the caller uploaded it. */
  text?: string;
  /** The names of the secret variables that a program needs. */
  env?: readonly string[];
  allow?: PiecePermissions;
  /** Which networks the addresses given by the caller may reach. */
  network: Network;
  /** Throws unless the caller may use the server's own disk and run programs of their choice on it. */
  requireHost(): void;
}

/** What an adapter learns about an app when it is added. `key` is only a suggestion. */
export interface DescribedApp<Definition = unknown> extends Pick<App, 'key' | 'name' | 'description'> {
  standing: boolean;
  definition: Definition;
}

/** An app as it is stored, with the `network` limit of the person who added it. */
export type StoredApp = DescribedApp & { network: Network };

/** The part of an `App` that an adapter builds. The other fields come from the stored summary. */
export type AppBody = Omit<App, 'key' | 'name' | 'description' | 'standing' | 'network'>;

/**
 * Turns one kind of external definition (a piece, an OpenAPI description, an MCP server or a file) into apps. The
 * adapter owns any processes and sessions, so a loaded app can be discarded without clean-up.
 */
export interface Adapter<Definition = unknown> {
  /** Does the slow work, such as downloading and parsing. Called once, when the app is added. */
  describe(addition: AddAppRequest): Promise<DescribedApp<Definition>>;
  load(app: AddedApp, definition: Definition): AppBody | Promise<AppBody>;
  close?(): Promise<void>;
}

export interface AdapterHost {
  infra: Infrastructure;
  secrets: Secrets;
  added: AddedApps;
}
