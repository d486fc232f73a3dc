// What the server tells the pages on which a person joins a space or lets a client in. The web app imports these
// types, so this file must not depend on Node.
import type { Scope } from './caller.ts';
import type { Role } from './roles.ts';

export type Invitation = {
  kind: 'owner' | 'invitation' | 'reset';
  email?: string;
  space_name?: string;
  roles: Role[];
  has_account: boolean;
};

export type ConsentForm = {
  client: { name: string; redirect_host: string };
  scopes: { scope: Scope; description?: string; ticked: boolean }[];
};
