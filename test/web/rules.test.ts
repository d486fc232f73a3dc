import { describe, expect, test } from 'vitest';
import { connectCoding, connectShop, PROJECT, refund, setRules } from '../rules/support.ts';
import { accessibilityFaults, hasBrowser, ownerPage, PHONE } from '../support/browser.ts';
import { probeServer, source } from '../support/workflows.ts';

const button = (page, name) => page.getByRole('button', { name, exact: true });

describe.skipIf(!hasBrowser)('rules in Chromium', () => {
  test('rules are tried before they are saved, suggested, charted and revoked', async () => {
    const server = await probeServer();
    const shop = await connectShop(server);
    const { id } = await server.publish(source([refund()]));
    for (const amount of [5, 10, 15, 20, 25, 400])
      await server.decide(await server.run(id, { amount }), amount > 100 ? 'reject' : 'accept');
    const page = await ownerPage(server, '/connections');
    await page.getByRole('link', { name: 'shop' }).click();
    await page.getByRole('link', { name: 'Rules', exact: true }).click();
    const editor = page.getByRole('textbox', { name: 'Source' });

    await editor.fill('- { id: all, action: insertRwo, then: allow }');
    await button(page, 'Try, then save').click();
    await page.getByText('no action "insertRwo"').waitFor();
    await editor.fill('- { id: all, action: insertRow, then: allow }');
    await button(page, 'Try, then save').click();
    await page.getByRole('dialog').getByText('A call that a person rejected would now pass').waitFor();
    await page.getByRole('dialog').getByText('400').waitFor();
    expect(await accessibilityFaults(page)).toEqual([]);
    await button(page, 'Go back').click();
    await button(page, 'Discard changes').click();

    // A suggestion joins a list that is indented.
    await editor.fill('  - { id: keep, action: deleteRow, then: deny, reason: Archive it. }');
    await button(page, 'Add to the editor').click();
    await button(page, 'Try, then save').click();
    await page.getByText('No call that a person rejected would pass').waitFor();
    await button(page, 'Go back').click();
    await button(page, 'Discard changes').click();

    await button(page, 'Add to the editor').click();
    await button(page, 'Try, then save').click();
    await page.getByText('No call that a person rejected would pass').waitFor();
    expect((await server.run(id, { amount: 7 })).state).toBe('approval_required');
    await button(page, 'Save rules').click();
    await button(page, 'Revoke').waitFor();
    expect([(await server.run(id, { amount: 8 })).state, shop.amounts().at(-1)]).toEqual(['completed', 8]);
    expect(await accessibilityFaults(page)).toEqual([]);

    await page.getByRole('link', { name: 'Gate' }).click();
    await page.getByRole('img', { name: /Allowed by a rule 1, Accepted 5, Rejected 1/ }).waitFor();
    await page.getByText('9 of 10 calls left').waitFor();
    // A day without asks has no share, and a share is drawn against the whole.
    const shares = page.getByRole('figure').filter({ hasText: 'Share accepted' });
    await shares.getByText('Accepted 83%').waitFor();
    expect(await shares.getByRole('img').last().locator('span').getAttribute('style')).toContain('height: 83.3');
    await shares.getByRole('img').first().hover();
    await shares.getByText('Accepted –').waitFor();
    expect(await accessibilityFaults(page)).toEqual([]);
    await page.getByRole('link', { name: /on shop/ }).click();
    await button(page, 'Revoke').click();
    await page.getByRole('dialog').getByRole('button', { name: 'Revoke' }).click();
    await page.getByText('No rules yet').waitFor();
  });

  test('a rule shows all that it does, and many rejected calls leave the counts of a trial in sight', async () => {
    const server = await probeServer();
    const request = await connectCoding(server);
    for (const name of 'abcdeffff') {
      const { run_id, action_request_id } = await request('Bash', { command: `rm ${name}` });
      await server.answer(run_id, action_request_id, 'reject');
    }
    await setRules(
      server,
      'coding',
      '- { id: two, description: Harmless, if: program == "git", then: ask, quorum: 2 }',
    );
    const page = await ownerPage(
      server,
      new URL((await server.call('get_rules', { connection: 'coding' })).url).pathname,
    );
    for (const text of ['Harmless', 'if program == "git"', 'Needs 2 of the approvers'])
      await page.getByText(text, { exact: true }).waitFor();
    await page.getByRole('textbox', { name: 'Source' }).fill('- { id: wide, then: allow }');
    await button(page, 'Try, then save').click();
    await page.getByText('The rule "wide" lets it through, and 3 more like it.').waitFor();
    expect((await button(page, 'Save rules').boundingBox()).y).toBeLessThan(760);
  });

  test("a coding agent's ask names its source, and shows every part of the call once", async () => {
    const server = await probeServer();
    const request = await connectCoding(server);
    const command = `API_TOKEN=hunter2 echo one${'\n'.repeat(60)}rm last`;
    const bash = await request('Bash', { command, run_in_background: true }, { client: 'Codex' });
    const page = await ownerPage(server, `/asks/${bash.action_request_id}`);
    const ask = page.getByRole('article');
    await ask.getByRole('link', { name: 'Codex in shop' }).waitFor();
    await page.getByText('Approval · Codex in shop').waitFor();
    expect(await ask.locator('.arguments dt').allTextContents()).toEqual(['run_in_background']);
    expect(await ask.locator('pre').evaluate((box) => box.scrollHeight - box.clientHeight)).toBe(0);
    expect(await ask.textContent()).not.toContain('hunter2');
    await button(page, 'Show what is masked').click();
    await ask.getByText('hunter2').waitFor();

    const patch = await request('apply_patch', { patch: '--- a/key.pem\n+++ b/key.pem\n-old\n+new' });
    await page.goto(patch.url);
    await page.getByText('+++ b/key.pem', { exact: true }).waitFor();
  });

  test("on a phone, a coding agent's edit shows as a diff, and accepting can allow its like", async () => {
    const server = await probeServer();
    const request = await connectCoding(server);
    const edit = (name) =>
      request(
        'Edit',
        { file_path: `${PROJECT}/${name}`, old_string: 'same\n<b>old</b>', new_string: 'same\nnew' },
        { client: 'Claude Code' },
      );
    const page = await ownerPage(server, `/asks/${(await edit('a.ts')).action_request_id}`, PHONE);
    await page.getByText('-<b>old</b>', { exact: true }).waitFor();
    await button(page, 'Accept, and allow this…').click();
    await page.getByLabel('Every call of Edit').check();
    expect(await accessibilityFaults(page)).toEqual([]);
    await button(page, 'Accept and allow').click();
    await expect.poll(async () => (await server.call('get_rules', { connection: 'coding' })).items).toHaveLength(1);
    expect((await edit('b.ts')).decision).toBe('allowed');
  });
});
