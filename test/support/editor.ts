import { execFileSync, spawn, type ChildProcess } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { chromium, type Browser, type FrameLocator, type Locator, type Page } from 'playwright-core';
import { ROOT } from '../../scripts/project';
import { browser as browserPath, editorFolder } from '../../scripts/requirements';

export const VSIX = join(ROOT, 'kernel-lens.vsix');

export interface EditorOptions {
  files: Record<string, string | Uint8Array>;
  settings?: Record<string, unknown>;
  environment?: NodeJS.ProcessEnv;
  /** Leaves the workspace untrusted. */
  restricted?: boolean;
  /** Installs the package that has no native parts. */
  universal?: boolean;
}

const QUIET = {
  'workbench.startupEditor': 'none',
  'workbench.secondarySideBar.defaultVisibility': 'hidden',
  'chat.disableAIFeatures': true,
  'telemetry.telemetryLevel': 'off',
  'workbench.hover.delay': 1_000_000,
  'files.autoSave': 'off',
  'editor.minimap.enabled': false,
  'editor.autoClosingBrackets': 'never',
  'editor.quickSuggestions': { other: 'off' },
  'security.workspace.trust.startupPrompt': 'never',
  'extensions.ignoreRecommendations': true,
  'editor.cursorBlinking': 'solid',
  'workbench.reduceMotion': 'on',
  'git.enabled': false,
};

/** Real VS Code, served by code-server on loopback, with the packaged extension installed. */
export class Editor {
  readonly root = mkdtempSync(join(tmpdir(), 'kernel-lens-editor-'));
  readonly workspace = join(this.root, 'my kernels');
  readonly home = join(this.root, 'home');
  page!: Page;
  private server?: ChildProcess;
  private browser?: Browser;
  private origin = '';

  async start({ files, settings, environment, restricted, universal }: EditorOptions): Promise<void> {
    const { root } = this;
    this.write(files);
    mkdirSync(join(root, 'data/User'), { recursive: true });
    writeFileSync(join(root, 'data/User/settings.json'), JSON.stringify({ ...QUIET, ...settings }));
    mkdirSync(join(root, 'data/Machine'));
    writeFileSync(join(root, 'data/Machine/settings.json'), JSON.stringify({ ...QUIET, ...settings }));

    const node = join(editorFolder!, 'bin/node');
    const common = [
      join(editorFolder!, 'share/code-server/out/node/entry.js'),
      '--config',
      join(root, 'config.yaml'),
    ];
    common.push('--user-data-dir', join(root, 'data'), '--extensions-dir', join(root, 'extensions'));
    const env = {
      ...process.env,
      EXTENSIONS_GALLERY: '{}',
      XDG_DATA_HOME: root,
      KERNEL_LENS_HOME: this.home,
      ...environment,
    };
    execFileSync(
      node,
      [...common, '--install-extension', universal ? VSIX.replace(/\.vsix$/, '-universal$&') : VSIX],
      { env, stdio: 'pipe' },
    );

    const serve = [
      '--bind-addr',
      '127.0.0.1:0',
      '--auth',
      'none',
      '--disable-telemetry',
      '--disable-update-check',
      '--disable-proxy',
    ];
    const server = spawn(node, [...common, ...serve, ...(restricted ? [] : ['--disable-workspace-trust'])], {
      env,
      detached: true,
    });
    this.server = server;
    this.origin = await new Promise((resolve, reject) => {
      let output = '';
      server.stderr.resume();
      server.on('exit', () => reject(new Error(`code-server ended:\n${output}`)));
      server.stdout.on('data', (data) => {
        const origin = /listening on (http:\/\/127\.0\.0\.1:\d+)/.exec((output += data))?.[1];
        if (origin) resolve(origin);
      });
    });
    this.browser = await chromium.launch({
      executablePath: browserPath!,
      args: [
        '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
        '--disable-gpu',
        '--disable-software-rasterizer',
      ],
    });
    this.page = await this.browser.newPage({
      viewport: { width: 1400, height: 900 },
      // Compressing the workbench takes the server two seconds.
      extraHTTPHeaders: { 'Accept-Encoding': 'identity' },
    });
    this.page.setDefaultTimeout(45_000);

    await this.page.goto(`${this.origin}/?folder=${encodeURIComponent(this.workspace)}`);
    await this.page.locator('.explorer-item', { hasText: Object.keys(files)[0]! }).dblclick();
    await this.lens('Benchmark').waitFor();
  }

  /** Reloads the window as the user would, which gives each page its saved state back. */
  async reload(): Promise<void> {
    await Promise.all([this.page.waitForEvent('load'), this.command('Developer: Reload Window')]);
  }

  async saveAll(): Promise<void> {
    await this.command('File: Save All Files');
    await this.page.locator('.tab.dirty').first().waitFor({ state: 'detached' });
  }

  /** Closes everything, replaces the workspace's files, and opens the first of them. */
  async startOver(files: EditorOptions['files']): Promise<void> {
    await this.saveAll();
    await this.command('View: Close All Editor Groups');
    await this.page.locator('.editor-group-container .tab').first().waitFor({ state: 'detached' });
    for (const name of readdirSync(this.workspace)) rmSync(join(this.workspace, name), { recursive: true });
    this.write(files);
    await this.open(Object.keys(files)[0]!);
  }

  private write(files: EditorOptions['files']): void {
    for (const [name, text] of Object.entries(files)) {
      mkdirSync(dirname(join(this.workspace, name)), { recursive: true });
      writeFileSync(join(this.workspace, name), text);
    }
  }

  /** The focus goes back, since VS Code drops a pending request for lenses when an editor loses it. */
  async showProblems(): Promise<void> {
    await this.command('View: Focus Problems');
    await this.focusEditor();
  }

  lens(text: string | RegExp): Locator {
    return this.page.locator('.codelens-decoration a:visible').filter({ hasText: text }).first();
  }

  /** Takes an action from the menu of the first kernel's lens. */
  async lensAction(name: string | RegExp): Promise<void> {
    await this.lens('More…').click();
    await this.pick(name);
  }

  /** A row of the Kernels view, by the name of its file or kernel. */
  kernelRow(name: string): Locator {
    const label = this.page.locator('.label-name').getByText(name, { exact: true });
    return this.page.locator('.customview-tree .monaco-list-row').filter({ has: label });
  }

  get panel(): FrameLocator {
    return this.page.frameLocator('iframe.webview.ready').frameLocator('#active-frame');
  }

  headline(text: string | RegExp): Locator {
    return this.panel.locator('.headline').filter({ hasText: text });
  }

  /** Opens one of the panel's folds, which then stays open. */
  async unfold(name: string): Promise<void> {
    const summary = this.panel.locator(`#fold-${name}`);
    if ((await summary.locator('..').getAttribute('open')) === null) await summary.click();
  }

  /** Takes an entry of the panel's menu. */
  async act(label: string): Promise<void> {
    await this.panel.locator('#button-more').click();
    await this.panel.getByRole('menu').getByText(label, { exact: true }).click();
  }

  problem(text: string): Locator {
    return this.page.locator('.markers-panel .monaco-list-row').filter({ hasText: text });
  }

  /** A webview that has the focus would keep the key. */
  private async pressInWorkbench(key: string): Promise<void> {
    await this.page.locator('.statusbar').click({ position: { x: 600, y: 10 } });
    await this.page.keyboard.press(key);
  }

  focusEditor(): Promise<void> {
    return this.pressInWorkbench('Control+1');
  }

  /** Types into the palette, and takes the entry that has `shown` in it. */
  async quickOpen(typed: string, shown: string | RegExp): Promise<void> {
    // F1 would first list every command.
    await this.pressInWorkbench('Control+p');
    await this.page.locator('.quick-input-box input').fill(typed);
    await this.pick(shown);
  }

  async pick(shown: string | RegExp): Promise<void> {
    await this.page
      .locator('.quick-input-list .monaco-list-row:visible')
      .filter({ hasText: shown })
      .first()
      .click();
  }

  command(title: string): Promise<void> {
    return this.quickOpen(`>${title}`, title);
  }

  async open(name: string): Promise<void> {
    await this.focusEditor();
    // By its whole path, since a new file may not be listed yet.
    await this.quickOpen(join(this.workspace, name), name);
    await this.page.locator(`.monaco-editor[data-uri$="${name}"] .codelens-decoration a`).first().waitFor();
  }

  /** Puts the cursor in the first group's editor. */
  async goTo(line: number, column = 1): Promise<void> {
    await this.focusEditor();
    await this.quickOpen(`:${line}:${column}`, new RegExp(`go to line ${line}\\b`, 'i'));
    await this.page.locator('.quick-input-widget').waitFor({ state: 'hidden' });
    await this.page.locator('.monaco-editor.focused').waitFor();
  }

  /** Answers an open or save dialog. */
  async choosePath(path: string): Promise<void> {
    const input = this.page.locator('.quick-input-box input');
    await this.page.locator('.quick-input-list .monaco-list-row:visible').first().waitFor();
    await input.fill(path);
    // The dialog takes a moment to catch up with its box.
    await this.page.waitForTimeout(700);
    await input.press('Enter');
  }

  /** What the extension has written to its output channel. */
  log(): string {
    const logs = join(this.root, 'data/logs');
    const files = readdirSync(logs, { recursive: true, encoding: 'utf8' }).filter((path) =>
      path.endsWith('Kernel Lens.log'),
    );
    return files.map((file) => readFileSync(join(logs, file), 'utf8')).join('');
  }

  /** For a failed test: a screenshot in build/, and the end of the extension host's log. */
  async explain(name: string): Promise<void> {
    await this.page.screenshot({ path: join(ROOT, 'build', `${name.replace(/\W+/g, '-')}.png`) });
    const logs = join(this.root, 'data/logs');
    for (const file of readdirSync(logs, { recursive: true, encoding: 'utf8' }).filter((path) =>
      /remoteexthost\.log$|Kernel Lens\.log$/.test(path),
    )) {
      console.log(`${file}:\n${readFileSync(join(logs, file), 'utf8').slice(-3000)}`);
    }
  }

  async stop(): Promise<void> {
    await this.browser?.close();
    // Extension hosts outlive the page, so the whole group is ended.
    if (this.server?.pid) process.kill(-this.server.pid, 'SIGKILL');
    rmSync(this.root, { recursive: true, force: true, maxRetries: 5 });
  }
}
