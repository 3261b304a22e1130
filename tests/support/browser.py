"""Tabs in one shared Chromium."""

from contextlib import contextmanager

from minefire.edge.page.accounts import account_line
from support.servers import PATIENCE

PASSWORD = "pit-böttom-password"

# Measures what reaches the loudspeaker.
_LISTEN = """
const connect = AudioNode.prototype.connect;
window.loudness = () => 0;
AudioNode.prototype.connect = function (target) {
  const meter = connect.call(this, this.context.createAnalyser());
  window.loudness = () => {
    const samples = new Float32Array(meter.fftSize);
    meter.getFloatTimeDomainData(samples);
    return Math.max(...samples);
  };
  window.isPlaying = true;
  this.addEventListener("ended", () => (window.isPlaying = false));
  return connect.call(this, target);
};
"""


def accounts_file(path):
    """`shift-boss` is an operator and `gatehouse` a viewer."""
    roles = {"shift-boss": "operator", "gatehouse": "viewer"}
    path.write_text("".join(account_line(name, role, PASSWORD) + "\n" for name, role in roles.items()))
    return path


@contextmanager
def tab(browser, url, user="shift-boss", width=1280, height=900):
    """Fails if the page throws an error or asks another host for anything."""
    login, errors, requests = {"username": user, "password": PASSWORD, "send": "always"}, [], []
    with browser.new_context(http_credentials=login, viewport={"width": width, "height": height}) as context:
        context.set_default_timeout(PATIENCE * 1000)
        page = context.new_page()
        page.add_init_script(_LISTEN)
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url)
        page.requested = requests
        yield page
    assert not errors
    assert all(request.startswith(url) for request in requests)


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)
