import { expect, test } from 'vitest';
import { findDenial } from '../../src/asks/authority.ts';
import { routeOf } from '../../src/identity/caller.ts';

const ann = { personId: 'ann', email: 'ann@example.com', scopes: new Set(['read', 'approve']) };
const open = { rules: {}, guarded: false, requested_by: 'bo' };
const guarded = (rules = {}, rest = {}) => ({ ...open, rules, guarded: true, ...rest });
const [NOBODY, IN_PERSON] = ['not_an_approver', 'direct_decision_required'];

// Each row has the outcome for a direct, a prompted and a relayed decision.
test.each([
  ['an open ask', ann, { ask: open }, [undefined, undefined, undefined]],
  ['a guarded ask', ann, { ask: guarded({ in_person: true }) }, [undefined, IN_PERSON, IN_PERSON]],
  [
    'named, in another case',
    ann,
    { ask: guarded({ approvers: ['ANN@example.com'] }) },
    [undefined, IN_PERSON, IN_PERSON],
  ],
  ['named by id', ann, { ask: guarded({ approvers: ['ann'] }) }, [undefined, IN_PERSON, IN_PERSON]],
  ['not named', ann, { ask: guarded({ approvers: ['bo'] }) }, [NOBODY, NOBODY, NOBODY]],
  ['the requester', ann, { ask: guarded({ allow_self: false }, { requested_by: 'ann' }) }, [NOBODY, NOBODY, NOBODY]],
  ['a viewer', { ...ann, scopes: new Set(['read']) }, { ask: open }, [NOBODY, NOBODY, NOBODY]],
  ['someone removed', { ...ann, standing: 'removed' }, { ask: open }, [NOBODY, NOBODY, NOBODY]],
  ['an outsider', { ...ann, standing: 'outsider' }, { ask: guarded() }, [undefined, IN_PERSON, IN_PERSON]],
  [
    'an outsider, under a policy',
    { ...ann, standing: 'outsider' },
    { ask: guarded({}, { by_policy: true }) },
    [NOBODY, NOBODY, NOBODY],
  ],
  [
    "the gateway's caller",
    { ...ann, keyId: 'key' },
    { ask: guarded({}, { isOwnGatewayCall: true }) },
    [NOBODY, NOBODY, NOBODY],
  ],
  ['loosening', ann, { loosens: ['pay'] }, [undefined, 'direct_confirmation_required', 'direct_confirmation_required']],
])('who may decide: %s', (_, who, matter, expected) => {
  expect(['direct', 'prompted', 'relayed'].map((route) => findDenial(who, route, matter)?.code)).toEqual(expected);
});

test.each([
  ['web', 'direct', undefined, 'direct'],
  ['link', 'direct', undefined, 'direct'],
  ['cli', 'direct', undefined, 'direct'],
  ['cli', 'askable', undefined, 'relayed'],
  ['cli', 'direct', ['approve'], 'direct'],
  ['cli', 'direct', ['author'], 'prompted'],
  ['rest', 'direct', ['approve'], 'direct'],
  ['rest', 'direct', ['author'], 'relayed'],
  ['mcp', 'direct', undefined, 'prompted'],
  ['mcp', 'direct', ['approve'], 'prompted'],
  ['mcp', 'prompted', ['approve'], 'prompted'],
  ['mcp', 'absent', ['approve'], 'relayed'],
])('through %s, a claim of %s with the key %j counts as %s', (via, presence, scopes, route) => {
  const principal = scopes ? { ...ann, keyId: 'key', scopes: new Set(scopes) } : ann;
  expect(routeOf({ principal, via, presence })).toBe(route);
});
