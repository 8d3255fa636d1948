"""The steps of docs/moodle.md, as an administrator's clicks. `admin` is Moodle's window, and `console` nextlesson's."""

from urllib.parse import urlsplit

from playwright.sync_api import expect

TOOL = "Next for you"


def press(page, name):
    page.get_by_role("button", name=name).click()


def follow(admin, tab, link):
    """Site administration > tab > ... > link."""
    admin.get_by_role("menuitem", name="Site administration").click()
    admin.wait_for_load_state("networkidle")
    admin.get_by_role("tab", name=tab, exact=True).click()
    admin.locator(".tab-pane.active").get_by_role("link", name=link, exact=True).first.click()
    admin.wait_for_load_state("networkidle")


def settle(admin):
    """Moodle lists its scripts' unfinished work, for its own browser tests."""
    admin.wait_for_function("!M.util.pending_js.length")


def save(admin):
    with admin.expect_navigation():
        press(admin, "Save changes")


def allow(admin, role, capability):
    follow(admin, "Users", "Define roles")
    admin.get_by_role("link", name=role, exact=True).click()
    admin.get_by_role("button", name="Edit").first.click()
    admin.locator(f"input[name='{capability}'][type=checkbox]").check()
    with admin.expect_navigation():
        admin.get_by_role("button", name="Save changes").first.click()


def install_plugin(admin, path):
    """It ends on the page of new settings."""
    follow(admin, "Plugins", "Install plugins")
    press(admin, "Choose a file")
    admin.get_by_text("Upload a file").click()
    admin.locator("input[type=file]").set_input_files(path)
    press(admin, "Upload this file")
    admin.get_by_role("link", name=path.name).wait_for()
    for name in ("Install plugin from the ZIP file", "Continue", "Continue", "Upgrade Moodle database now", "Continue"):
        with admin.expect_navigation():
            press(admin, name)
    admin.wait_for_load_state("networkidle")


def install_block(admin, console, service, folder):
    console.goto(f"{service.url}/connections")
    with console.expect_download() as download:
        console.get_by_role("link", name="Download the block").click()
    download.value.save_as(path := folder / download.value.suggested_filename)
    press(console, "Make a key for the block")
    install_plugin(admin, path)
    admin.get_by_label("Address of nextlesson").fill(service.url)
    admin.locator("#admin-key input").fill(console.locator("#secret").inner_text())
    save(admin)


def allow_private_address(admin, service):
    """For a service on loopback."""
    follow(admin, "General", "HTTP security")
    hosts, ports = admin.get_by_label("cURL blocked hosts list"), admin.get_by_label("cURL allowed ports list")
    hosts.fill("\n".join(each for each in hosts.input_value().split() if not each.startswith(("127.", "localhost"))))
    ports.fill(f"{ports.input_value()}\n{urlsplit(service.url).port}")
    save(admin)


def open_status(admin):
    follow(admin, "Plugins", "nextlesson status and token")


def token_by_hand(admin, functions):
    follow(admin, "General", "Advanced features")
    admin.get_by_label("Enable web services", exact=True).check()
    save(admin)
    follow(admin, "Server", "Manage protocols")
    admin.get_by_role("row", name="REST protocol").get_by_role("link", name="Enable").click()

    follow(admin, "Users", "Add a new user")
    admin.locator("#id_auth").select_option(label="Web services authentication")
    fields = {"username": "reader", "firstname": "nextlesson", "lastname": "reader", "email": "reader@example.org"}
    for name, value in fields.items():
        admin.locator(f"#id_{name}").fill(value)
    with admin.expect_navigation():
        press(admin, "Create user")
    follow(admin, "Users", "Assign system roles")
    admin.get_by_role("link", name="Manager", exact=True).click()
    admin.locator("#addselect_searchtext").press_sequentially("reader")
    admin.locator("#addselect").select_option(label="nextlesson reader (reader@example.org)")
    with admin.expect_navigation():
        admin.locator("#add").click()
    allow(admin, "Manager", "webservice/rest:use")

    follow(admin, "Server", "External services")
    admin.get_by_role("link", name="Add", exact=True).click()
    admin.locator("#id_name").fill("nextlesson sync")
    admin.get_by_label("Enabled").check()
    press(admin, "Add service")
    admin.get_by_role("link", name="Add functions").click()
    admin.wait_for_load_state("networkidle")
    offered = {each.partition(":")[0]: each for each in admin.locator("#id_fids option").all_text_contents()}
    admin.locator("#id_fids").select_option(label=[offered[name] for name in functions], force=True)
    with admin.expect_navigation():
        admin.locator("#id_submitbutton").click()

    follow(admin, "Server", "Manage tokens")
    press(admin, "Create token")
    admin.wait_for_load_state("networkidle")
    admin.get_by_role("combobox", name="User").fill("nextlesson reader")
    settle(admin)
    admin.get_by_role("option", name="nextlesson reader").first.click()
    settle(admin)
    admin.locator("#id_service").select_option(label="nextlesson sync")
    admin.locator("#id_validuntil_enabled").uncheck()
    save(admin)
    return admin.locator("#copytoclipboardtoken").inner_text().strip()


def connect(console, service, address, token):
    console.goto(f"{service.url}/connections")
    console.get_by_label("Site address", exact=True).fill(address)
    console.get_by_label("Token").fill(token)
    console.get_by_role("button", name="Connect", exact=True).click()


def register_tool(admin, console, service):
    console.goto(f"{service.url}/connections")
    press(console, "Get a registration link")
    follow(admin, "Plugins", "Manage tools")
    admin.get_by_placeholder("Tool URL").fill(console.locator("#invitation").inner_text())
    press(admin, "Add LTI Advantage")
    admin.get_by_text("Activate", exact=True).click()
    expect(admin.locator(".tool-card").get_by_text("Active", exact=True)).to_be_visible()
    admin.locator(".tool-card").get_by_title("Edit").first.click()
    admin.locator("#id_lti_coursevisible").select_option(label="Show in activity chooser and as a preconfigured tool")
    save(admin)


def add_tool_to_home(admin):
    admin.get_by_role("menuitem", name="Home").click()
    admin.wait_for_load_state("networkidle")
    with admin.expect_navigation():
        admin.get_by_label("Edit mode").click()
    admin.wait_for_load_state("networkidle")
    admin.get_by_role("button", name="Add an activity or resource").last.click()
    admin.get_by_role("dialog").get_by_role("link", name=TOOL).first.click()
    admin.locator("#id_name").fill(TOOL)
    with admin.expect_navigation():
        press(admin, "Save and return")


def let_everyone_launch(admin):
    allow(admin, "Authenticated user on site home", "mod/lti:view")


def install_logstore(admin, service, key, path):
    install_plugin(admin, path)
    admin.get_by_label("LRS endpoint").fill(f"{service.url}/xapi")
    admin.get_by_label("LRS auth key").fill("moodle")
    admin.locator("#admin-password").get_by_text("Click to enter text").click()
    admin.locator("#admin-password input").fill(key)
    admin.get_by_label("Maximum batch size", exact=True).fill("1000")
    admin.get_by_label("Set the actor name field").uncheck()
    save(admin)
    follow(admin, "Plugins", "Manage log stores")
    admin.get_by_role("row", name="Logstore xAPI").get_by_role("link", name="Enable").click()
