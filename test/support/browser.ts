import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { chromium } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';
import { findProgram } from './programs.ts';

const CHROMIUM = findProgram('chromium', 'chromium-browser', 'google-chrome');
const AXE = createRequire(import.meta.url).resolve('axe-core/axe.min.js');

/** For `describe.skipIf(!hasBrowser)`. The web app must be built: `node scripts/build.mjs`. */
export const hasBrowser = CHROMIUM !== undefined;

export const DESKTOP = { viewport: { width: 1280, height: 800 } };
export const PHONE = { viewport: { width: 390, height: 844 }, isMobile: true, hasTouch: true };

/**
 * Chromium draws the popups of its address bar in two processes for each window, even headless, which adds half to the cost of a
 * page. It also starts a spare process for a second page, which few tests open. This switch replaces Playwright's own, so the
 * features after the first line are the ones that it would have turned off.
 */
const DISABLED_FEATURES = `WebUIOmniboxPopup WebUIOmniboxAimPopup SpareRendererForSitePerProcess
  AimEnabled AvoidCorsURLLoaderRestartOnRedirect
  AvoidUnnecessaryBeforeUnloadCheckSync DestroyProfileOnBrowserClose HttpsFirstBalancedModeAutoEnable HttpsUpgrades LensOverlay
  MediaRouter NetworkTimeServiceQuerying OptimizationHints PaintHolding PreconnectToSearch ThirdPartyStoragePartitioning
  Translate`.split(/\s+/);

/** It serves all the files of one worker, and ends with that worker's process. */
let browser;

/**
 * Opens a page with its own cookies, in the shared Chromium. The test fails if the page throws, logs an
 * error or violates its content security policy. HTTP error responses are left for the test to check.
 */
export async function newPage(options = {}) {
  browser ??= chromium.launch({ executablePath: CHROMIUM, args: [`--disable-features=${DISABLED_FEATURES}`] });
  const context = await (await browser).newContext({ ...DESKTOP, reducedMotion: 'reduce', ...options });
  context.setDefaultTimeout(30_000);
  const page = await context.newPage();
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (message) => {
    if (message.type() === 'error' && !message.text().startsWith('Failed to load resource'))
      faults.push(message.text());
  });
  page.on('response', (response) => {
    if (response.url().includes('/assets/') && response.status() >= 400) faults.push(`${response.url()} is missing`);
  });
  onTestFinished(async () => {
    await context.close();
    expect(faults).toEqual([]);
  });
  return page;
}

/** A page on which the owner is signed in, showing `path`. */
export async function ownerPage(server, path = '/', options = {}) {
  const page = await newPage(options);
  const link = new URL((await server.call('create_sign_in_link')).url);
  // Opening the link in the page would load the app twice.
  await page.request.post(new URL('auth/link', link).href, {
    headers: { 'countersign-via': 'web' },
    data: { token: new URLSearchParams(link.hash.slice(1)).get('token') },
    failOnStatusCode: true,
  });
  await page.goto(new URL(`.${path}`, link).href);
  return page;
}

export const PASSWORD = 'a long enough password';

/** Opens a page for someone who has accepted an invitation and is signed in. Their password is `PASSWORD`. */
export async function invitedPage(server, email, roles, options = {}) {
  const page = await newPage(options);
  await page.goto((await server.call('invite_person', { email, roles })).url);
  await page.getByLabel('Name').fill(email.split('@')[0]);
  await page.getByLabel('Password').fill(PASSWORD);
  await page.getByRole('button', { name: 'Join' }).click();
  await page.getByRole('navigation', { name: 'Main' }).waitFor();
  return page;
}

/** Fills in the sign-in form that the page shows. */
export async function signIn(page, email, password = PASSWORD) {
  await page.getByLabel('Email').fill(email);
  await page.getByLabel('Password').fill(password);
  await page.getByRole('button', { name: 'Sign in' }).click();
}

/** Returns the serious and critical accessibility violations that axe finds on the page. */
export async function accessibilityFaults(page) {
  // Unlike a script element, `evaluate` is not subject to the page's content security policy.
  if (!(await page.evaluate(() => 'axe' in window))) await page.evaluate(readFileSync(AXE, 'utf8'));
  const options = { resultTypes: ['violations'], preload: false, selectors: false };
  const violations = await page.evaluate(async (given) => (await window.axe.run(given)).violations, options);
  return violations
    .filter(({ impact }) => impact === 'serious' || impact === 'critical')
    .map(({ id, nodes }) => `${id}: ${nodes.map(({ html }) => html.slice(0, 120)).join(' ')}`);
}
