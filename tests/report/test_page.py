import json
import shutil

import pytest

from linkaudit.report import page
from linkaudit.results.collector import Collector
from linkaudit.results.finding import Failure, Finding, Skipped, TargetId
from linkaudit.results.report import Report
from linkaudit.results.upgrade import Break, Upgrade
from tests.support.browser import launch_chromium, launch_firefox
from tests.support.build import Build, run_cli
from tests.support.modules import ModuleTree, create_package


@pytest.fixture(
    scope="module", params=[launch_chromium, launch_firefox], ids=["chromium", "firefox"]
)
def browser_instance(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("profile")) as instance:
        yield instance


@pytest.fixture
def browser(browser_instance):
    yield browser_instance
    assert browser_instance.list_errors() == []


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """libgone.so is deleted. bin/first needs it directly, and `bin/two  spaces` through libmid.so.

    bin/healthy loads libok.so. The last two programs have symlinks.
    """
    build = Build(tmp_path_factory.mktemp("site").resolve())
    deleted = build.compile_library("lib/libgone.so", "")
    build.compile_program("bin/first", "int main(){}", deleted)
    middle = build.compile_library("lib/libmid.so", "", deleted)
    build.compile_program("bin/two  spaces", "int main(){}", middle)
    build.compile_program("bin/healthy", "int main(){}", build.compile_library("lib/libok.so", ""))
    deleted.unlink()
    (build.dir / "bin/status").symlink_to("two  spaces")
    (build.dir / "bin/nickname").symlink_to("healthy")
    run_cli("bin", "-o", "audit.json", "-o", "live.html", cwd=build.dir)
    run_cli("report", "audit.json", "-o", "saved.html", cwd=build.dir)
    return build.dir


@pytest.fixture
def open_report(build, browser):
    def open_page(report, fragment=""):
        browser.open_url(build.write_file("a.html", page.render_report(report)).as_uri() + fragment)

    return open_page


def look_up_target(browser, name):
    browser.fill_input("#text", name)
    browser.click_element("#lookup:not([hidden]) a, td a")


def copy_text(browser, selector):
    browser.click_element(selector)
    return browser.read_clipboard()


def list_failed_targets(document):
    return [(t["path"], t.get("module")) for t in document["targets"] if t["status"] == "failed"]


@pytest.mark.parametrize("name", ["live.html", "saved.html"])
def test_a_target_has_its_own_heading_path_fix_and_waiver(site, browser, name):
    browser.open_url((site / name).as_uri())
    assert browser.get_texts(".reach") == ["2 targets"]
    assert browser.get_texts(".path code") == ["first", "libgone.so"]
    browser.fill_input("#text", "status")
    assert browser.get_texts(".reach") == ["1 of 2 targets"]
    assert "first" not in browser.get_texts("main")[0]

    browser.click_element("#lookup a")
    assert browser.get_texts("h2") == ["two  spaces failed"]
    assert browser.get_texts(".path code") == ["two  spaces", "libmid.so", "libgone.so"]
    assert "libmid.so" in browser.get_texts(".fix")[0]
    assert browser.get_texts(".waiver code") == [
        f"'{site}/bin/two  spaces' missing-library libgone.so"
    ]
    assert browser.get_texts(".loads tr:last-child td") == [
        "libgone.so",
        "missing",
        "",
        "libmid.so",
    ]
    assert "first" not in browser.get_texts("main")[0]


@pytest.mark.parametrize("tab", ["Causes", "Targets"])
def test_a_healthy_target_is_found_by_its_symlink(site, browser, tab):
    browser.open_url(f"{(site / 'saved.html').as_uri()}#tab={tab}")
    look_up_target(browser, "NICKNAME")
    assert browser.get_texts("h2") == ["healthy ok"]
    assert browser.get_texts("article > dl code") == [f"{site}/bin/healthy", f"{site}/bin/nickname"]
    assert browser.get_texts(".cause") == []
    assert browser.get_texts(".loads td")[:2] == ["libok.so", f"{site}/lib/libok.so"]


def test_enter_opens_the_target_with_exactly_that_name(browser, open_report):
    targets = [TargetId(f"/apps/{name}") for name in ("a/status_all", "status/b", "z/status")]
    open_report(Report([], [], [], dict.fromkeys(targets, True)))
    browser.fill_input("#text", "status")
    browser.evaluate_script(
        "document.querySelector('#text')"
        ".dispatchEvent(new KeyboardEvent('keydown', {key: 'Enter'}))"
    )
    browser.drain_events()
    assert browser.get_texts("article > dl code") == ["/apps/z/status"]


def test_a_report_without_instances_shows_no_other_target_s_wording(site, build, browser):
    document = json.loads((site / "audit.json").read_text())
    for key in ("graph", "symlinks", "audited_at"):  # as 0.1.0 wrote it
        del document[key]
    (finding,) = document["findings"]
    del finding["instances"]
    finding.pop("fix_commands", None)
    finding |= {"message": "first lacks libgone.so", "fix": "relink first"}
    run_cli(
        "report", build.write_file("old.json", json.dumps(document)), "-o", build.dir / "a.html"
    )
    browser.open_url((build.dir / "a.html").as_uri())
    assert browser.get_texts(".message") == ["first lacks libgone.so"]
    assert browser.get_texts("#scope")[0].endswith("time not recorded")
    browser.fill_input("#text", "two  spaces")
    assert "first" not in browser.get_texts("main")[0]
    browser.click_element("#lookup a")
    assert "first" not in browser.get_texts("main")[0]
    assert browser.get_texts(".path, .fix") == []
    assert browser.get_texts(".waiver code") == [f"'{site}/bin/two  spaces' missing-library"]


def test_a_copied_waiver_silences_only_its_target(site, build, browser):
    browser.open_url((site / "saved.html").as_uri() + "#target=status")
    assert "two  spaces" in browser.evaluate_script("document.querySelector('.waiver').innerText")
    ignore_file = build.write_file("ignore", copy_text(browser, ".waiver .copy"))
    document = json.loads(run_cli(site / "bin", "-i", ignore_file, "-f", "json").stdout)
    assert list_failed_targets(document) == [(f"{site}/bin/first", None)]


def test_a_waiver_is_for_one_module_of_a_shared_file(build, browser):
    modules, prefix = ModuleTree(build.dir), create_package(build, "app", broken=True)
    for name in ("app/1", "app/2"):
        modules.add(name, prefix=prefix)
    run_cli("modules", "-o", build.dir / "a.html", env=modules.env)
    browser.open_url(f"{(build.dir / 'a.html').as_uri()}#target={prefix}/bin/app")
    assert browser.get_texts("td:nth-child(3)") == ["app/1", "app/2"]
    browser.click_element("tr:last-child td a")
    ignore_file = build.write_file("ignore", copy_text(browser, ".error .waiver .copy"))
    result = run_cli("modules", "-i", ignore_file, "-f", "json", env=modules.env)
    assert list_failed_targets(json.loads(result.stdout)) == [(f"{prefix}/bin/app", "app/1")]


def build_report_with_commands(*commands):
    collector = Collector()
    for path in ("/apps/a  b", "/apps/c"):
        finding = Finding("missing-library", "error", "absent", f"relink '{path}'", "libx.so")
        finding = finding._replace(objects=(path,), run_time="it hangs", fix_commands=commands)
        collector.add(TargetId(path), finding)
    return collector.build_report()


@pytest.mark.parametrize("has_clipboard_api", [True, False])
def test_fixes_are_copied_exactly(browser, open_report, has_clipboard_api):
    commands = [f"export X{n}='{has_clipboard_api}   {n}'" for n in range(10)]
    open_report(build_report_with_commands(*commands), "#target=a++b")
    if not has_clipboard_api:  # as on a page that is served over plain HTTP
        browser.evaluate_script("void Object.defineProperty(navigator, 'clipboard', {})")
    assert copy_text(browser, ".commands .copy") == "\n".join(commands)
    assert copy_text(browser, ".fix .copy") == "relink '/apps/a  b'"


def test_commands_that_change_other_targets_stay_with_the_cause(browser, open_report):
    commands = ["touch '/apps/a  b'", "touch /apps/c"]
    open_report(build_report_with_commands(*commands), "#target=/apps/c")
    assert "a  b" not in browser.get_texts("main")[0]
    browser.click_element(".body dd a")
    assert browser.get_texts(".commands code") == commands
    browser.fill_input("#text", "/apps/c")
    assert browser.get_texts(".reach") == ["1 of 2 targets"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("hangs", ["2 targets"]),
        ("LD_PRELOAD", ["2 targets"]),
        ("relink '/apps/c", ["1 of 2 targets"]),
        ("other", []),
    ],
)
def test_search_covers_fixes_and_run_time_text(browser, open_report, query, expected):
    open_report(build_report_with_commands("unset LD_PRELOAD"))
    browser.fill_input("#text", query)
    assert browser.get_texts(".reach") == expected


def test_an_address_restores_the_view(site, browser):
    def reload_page():
        url, expected = browser.evaluate_script("location.href"), browser.get_texts("main, #lookup")
        browser.open_url(url)
        assert browser.get_texts("main, #lookup") == expected

    browser.open_url((site / "saved.html").as_uri())
    browser.fill_input("#severity", "error")
    browser.fill_input("#text", "two  sp")
    reload_page()
    assert browser.evaluate_script(
        "[...document.querySelectorAll('#text, #severity')].map(e => e.value)"
    ) == ["two  sp", "error"]
    browser.click_element("#lookup a")
    reload_page()
    assert browser.get_texts("h2") == ["two  spaces failed"]
    browser.click_element(".body a[href*=cause]")
    reload_page()
    assert browser.get_texts(".reach") == ["2 targets"]


def test_every_list_opens_in_full_and_is_searched(browser, open_report):
    paths = tuple(f"/apps/t{n:03}" for n in range(300))
    targets = tuple(map(TargetId, paths))
    symbols = tuple(f"s{n:03}" for n in range(300))
    collector = Collector()
    for target in targets:
        collector.add(target, Finding("missing-symbol", "error", "m", "", "c", symbols=symbols))
    report = collector.build_report()._replace(skipped=[Skipped("unreadable", "", paths)])

    def expand_lists():
        while browser.get_texts(".more"):
            browser.click_element(".more")
        return tuple(browser.get_texts(".lines code"))

    open_report(report)
    assert expand_lists()[:600] == symbols + paths
    browser.fill_input("#text", "s299")
    assert browser.get_texts(".lines code")[0] == "s299"
    open_report(report, "#tab=Not+checked")
    assert expand_lists() == paths
    browser.fill_input("#text", "t299")
    assert browser.get_texts(".lines code")[0] == "/apps/t299"
    browser.click_element("#lookup a")
    assert browser.get_texts("h3, td") == [
        "Findings",
        "Not checked",
        "skipped",
        "",
        "unreadable",
        "Libraries, in load order",
    ]


def test_an_upgrade_leads_with_its_plan(browser, open_report):
    targets = [
        TargetId(f"/apps/{name}/f", f"{name}/1") for name in ("app", "m  pi", "tool", "zlib")
    ]
    paths = {"app/1": "/apps/m  pi/f", "m  pi/1": "/apps/m  pi/f", "tool/1": "/apps/tool/f"}
    breaks = frozenset(Break(name, path, "missing-library", "gone") for name, path in paths.items())
    report = Report([], [], [], dict.fromkeys(targets, True), "module")
    open_report(
        report._replace(upgrade=Upgrade(("slurm=25.05",), breaks, unloadable=frozenset(paths)))
    )
    assert browser.get_texts("header p")[0] == (
        "Upgrade plan for slurm=25.05: 2 to rebuild, 1 cured by that, 1 safe."
    )
    assert browser.get_texts("td .badge") == ["rebuild 1", "rebuild 2", "cured", "safe"]
    assert copy_text(browser, "main .copy") == "m  pi/1\ntool/1"
    look_up_target(browser, "app/f")
    assert browser.get_texts("td") == ["cured", "m  pi/1", ""]


def test_the_headline_says_what_was_audited_and_when(tree, browser):
    tree.run_cli("bin", "-o", "a.json", env={"SOURCE_DATE_EPOCH": 86400})
    tree.run_cli("report", "a.json", "-o", "a.html")
    browser.open_url((tree.dir / "a.html").as_uri())
    assert browser.get_texts("#scope") == [f"Files under {tree.dir}/bin · 1970-01-02 00:00 UTC"]
    tree.run_cli("bin/sound", "--exclude", "sound", "-o", "a.html")
    browser.open_url((tree.dir / "a.html").as_uri())
    assert browser.get_texts("#verdict")[0].startswith("Nothing was audited.")
    assert "exclude pattern" in browser.get_texts("main")[0]


def test_the_headline_names_directories_as_the_user_did(build, browser):
    program = build.compile_program("elsewhere/program", "int main(){}")
    build.compile_program("storage/bin/own", "int main(){}")
    (build.dir / "storage/bin/link").symlink_to(program)
    (build.dir / "apps").symlink_to("storage")
    run_cli("apps", "-o", "a.json", cwd=build.dir)
    run_cli("report", "a.json", "-o", "a.html", cwd=build.dir)
    browser.open_url((build.dir / "a.html").as_uri())
    assert browser.get_texts("#scope")[0].startswith(f"Files under {build.dir}/apps · ")


def test_the_page_gives_lost_modules_and_why_a_module_is_not_safe(build, browser):
    tree, prefix = ModuleTree(build.dir), create_package(build, "tool")
    tree.add("tool/1", prefix=prefix)
    tree.add("user/1", prefix=create_package(build, "user"), loads=["tool/1"])
    options = {"cwd": build.dir, "env": tree.env}
    run_cli("modules", "-o", "old.json", **options)
    shutil.rmtree(prefix)
    result = run_cli("modules", "--assume", "slurm=25.05", "-o", "new.json", **options)
    assert "  user/1 depends on tool/1\n" in result.stdout
    run_cli("report", "new.json", "--since", "old.json", "-o", "a.html", **options)
    browser.open_url((build.dir / "a.html").as_uri())
    assert "Since the older report: 0 new, 1 lost." in browser.get_texts("#verdict")[0]
    assert browser.get_texts("td")[3::4] == [
        "the module's directories do not exist",
        "depends on tool/1",
    ]
    browser.open_url((build.dir / "a.html").as_uri() + "#tab=Changes")
    assert browser.get_texts("td .badge")[0] == "lost"


def build_large_report():
    """50,000 targets in 2,500 modules. Cause n affects every nth target."""
    targets = [TargetId(f"/apps/p{n // 20}/bin/t{n}", f"p{n // 20}/1.0") for n in range(50_000)]
    findings = [
        Finding(
            *(("missing-library", "error") if n % 2 else ("search-path-relative", "warning")),
            f"cause {n}",
            "rebuild",
            str(n),
            chain=(targets[0].path, "/lib/libmpi.so"),
            affected=tuple(targets[::n]),
        )
        for n in range(1, 2001)
    ]
    return Report(findings, [], [], dict.fromkeys(targets, True), "module")


def test_causes_are_ranked_and_a_path_is_drawn(tree, browser):
    deleted_library = tree.compile_library("lib/liblaunch.so", "")
    mpi = tree.compile_library("lib/libmpi.so", "", deleted_library)
    for name in ("a", "b"):
        tree.compile_program(f"bin/{name}", "int main(){}", mpi)
    deleted_library.unlink()
    tree.run_cli("bin", "-o", "a.html")
    browser.open_url((tree.dir / "a.html").as_uri())
    assert browser.get_texts("#verdict") == ["3 causes break 4 of 6 targets. "]
    assert browser.get_texts(".cause .badge") == ["error", "error", "error", "warning"]
    assert browser.get_texts(".message")[0] == "liblaunch.so is not found"
    assert browser.get_texts(".path code") == ["a", "libmpi.so", "liblaunch.so"]
    left_offsets = browser.evaluate_script(
        "[...document.querySelectorAll('.node')].map(e => e.offsetLeft)"
    )
    assert left_offsets == sorted(set(left_offsets))
    browser.click_element(".cause:last-child summary")
    assert "RUNPATH plugins" in browser.get_texts(".body")[1]
    browser.click_element("#recap .ok")
    assert browser.get_texts("td code") == [str(tree.dir / "bin/sound")]


def test_a_symbol_named_script_stays_text(tree, browser):
    tree.run_cli(tree.compile_hostile_program(), "-o", "a.html")
    for view in ("", "#tab=Targets", "#text=%3Cb%3E"):
        browser.open_url((tree.dir / "a.html").as_uri() + view)
        assert "<b>a b\\n\\x1b[2J" in browser.get_texts("main")[0]
        assert view or "<script>alert(1)</script>\\x1b[31m&\"'" in browser.get_texts(".lines code")
        assert (
            browser.evaluate_script("document.scripts.length"),
            browser.get_texts("main b, #lookup b, #scope b"),
        ) == (2, [])
    browser.click_element("#lookup a")
    assert browser.get_texts("h2")[0].startswith("<b>a b\\n\\x1b[2J")
    assert browser.get_texts("main b, main script") == []


def test_a_large_report_renders_only_visible_rows(build, browser):
    path = build.write_file("a.html", page.render_report(build_large_report()))
    browser.open_url(path.as_uri())
    assert browser.get_texts("#count") == ["2,000 of 2,000"]
    browser.fill_input("#rule", "missing-library")
    assert browser.get_texts("#count") == ["1,000 of 2,000"]
    browser.fill_input("#unit", "p0/1.0")
    assert browser.get_texts(".reach")[:2] == [
        "20 of 50,000 targets, in 1 module",
        "7 of 16,667 targets, in 1 module",
    ]
    browser.click_element("#clear")
    browser.fill_input("#text", "BIN/T49999")  # a prime
    assert browser.get_texts(".reach") == ["1 of 50,000 targets, in 1 module"]
    browser.click_element("#clear")
    browser.click_element("nav a:nth-child(2)")
    browser.click_element("main button")
    assert (browser.get_texts("#count"), len(browser.get_texts("tbody tr"))) == (
        ["50,000 of 50,000"],
        500,
    )
    browser.click_element("nav a:nth-child(3)")
    browser.click_element("td a")
    assert browser.evaluate_script("document.getElementById('unit').value") == "p0/1.0"
    assert browser.evaluate_script("document.querySelectorAll('main *').length") < 1000


def test_an_incomplete_audit_never_looks_clean(build, browser):
    report = Report([], [], [Failure("/apps/x", "cannot open")], {TargetId("/apps/y"): True})
    browser.open_url(build.write_file("a.html", page.render_report(report)).as_uri())
    assert "incomplete" in browser.get_texts("#verdict")[0]
    browser.click_element("#verdict a")
    assert browser.get_texts("td") == ["failure", "", "/apps/x", "cannot open"]


def test_changes_node_types_and_waivers_have_tabs(tree, browser):
    tree.run_cli("bin", "-o", "old.json")
    tree.write_file(".linkaudit-ignore", "bin/risky *\nbin/sound *")
    tree.run_cli("bin", "-o", "new.json")
    tree.run_cli(
        "report", "--compare", "old.json", "new.json", "--since", "old.json", "-o", "a.html"
    )
    browser.open_url((tree.dir / "a.html").as_uri() + "#tab=Waivers")
    expected_tabs = ["Causes 3", "Targets 4", "Node types 1", "Waivers 2", "Configuration 1"]
    assert browser.get_texts("nav a") == expected_tabs
    assert browser.get_texts("td .badge") == ["unused", "waived"]
    tree.run_cli("report", "new.json", "--since", "old.json", "-o", "a.html")
    browser.open_url((tree.dir / "a.html").as_uri() + "#tab=Changes")
    assert browser.get_texts("td")[:2] == ["unconfirmed", "search-path-relative"]
