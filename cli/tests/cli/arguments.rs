//! Values on their way in and out.

use serde_json::json;

use crate::rig::run;

const EVERYTHING: &str = r#"{flag: true, letter: 'é', unsigned: (1, 2, 3, 18446744073709551615), signed: (-1, -2, -3, -9223372036854775808), floats: (0.1, -inf), text: "a\n\u{9b}", bytes: [0, 255], grid: [[1], []], maybe: some(none), outcome: err("no"), only-ok: ok(1), only-err: ok, bare: err, permissions: {read, execute}, color: dark-blue, figures: [empty, circle(nan), line(({x: 1, y: 2}, {x: 3, y: 4}))]}"#;

#[test]
fn every_type_has_its_documented_json() {
    let ran = run("plain", "--json", &[&format!("echo({EVERYTHING})")]).exits(0);
    let expected = json!({
        "flag": true, "letter": "é", "unsigned": [1, 2, 3, u64::MAX], "signed": [-1, -2, -3, i64::MIN],
        "floats": [0.1, "-Infinity"], "text": "a\n\u{9b}", "bytes": [0, 255], "grid": [[1], []],
        "maybe": {"some": null}, "outcome": {"err": "no"}, "only-ok": {"ok": 1}, "only-err": "ok",
        "bare": "err", "permissions": ["read", "execute"], "color": "dark-blue",
        "figures": ["empty", {"circle": "NaN"}, {"line": [{"x": 1, "y": 2}, {"x": 3, "y": 4}]}],
    });
    assert_eq!(ran.prints(r"\u009b").outcomes(), json!([[expected]]));
}

#[test]
fn people_get_values_as_they_would_type_them() {
    let ran = run("plain", "--devices 2", &[&format!("echo({EVERYTHING})")]).exits(0);
    ran.prints(&format!("\n  device 1:  {EVERYTHING}\n"));
}

#[test]
fn a_huge_value_is_cut_short_for_people() {
    let ran = run("unruly", "--new unruly(nothing,nothing)", &["huge-list(1000)"]).exits(0);
    ran.prints("99, … 900 more]").says("--json");
}

#[test]
fn an_error_underlines_the_offending_text() {
    let expected = r#"error: narrow: `b`: expected f32, but got "x"
  narrow(1, "x")
            ^^^
  help: write a number that f32 can hold
"#;
    assert_eq!(run("probe", "", &[r#"narrow(1, "x")"#]).exits(2).stderr, expected);
}

#[test]
fn each_mistake_is_named() {
    for (call, cause) in [
        ("bump", "expected NAME(ARGS)"),
        ("bump() é", "malformed"),
        ("narrow(1, é)", "malformed"),
        ("narrow(1", "close every bracket"),
        ("narrow(1)", "`b: f32` is missing"),
        ("bump(1)", "expected 0 arguments, but got 1"),
        ("narrow(256, 1)", "from 0 to 255"),
        ("narrow(1.5, 1)", "expected u8"),
        ("narrow(1, 1e39)", "expected f32"),
        ("narrow(1, 1e-50)", "expected f32"),
        ("narrow(1, 16777217)", "expected f32"),
        ("total(1)", "name a .npy file"),
        (r#"sum-all({nmae: "a"})"#, "did you mean `name`?"),
        (r#"sum-all({name: "a"})"#, "`parts: list<tensor>` is missing"),
        ("echo({color: red(1)})", "has no payload"),
        ("echo({figures: [circle]})", "expected `circle(f64)`"),
        ("describe-mesh(1)", "only a program"),
    ] {
        run("probe", "", &[call]).exits(2).says(cause);
    }
}
