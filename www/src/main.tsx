import { render } from "preact";
import { App } from "./app/app.tsx";
import { keepOffline } from "./app/offline.ts";
import { restoreTheme } from "./app/theme.ts";
import { Workspace } from "./app/workspace.ts";
import "./style/base.css";
import "./style/panes.css";
import "./style/results.css";
import "./style/page.css";

restoreTheme();
const workspace = new Workspace();
render(<App workspace={workspace} />, document.body);
void keepOffline(workspace.session, workspace.runner);
