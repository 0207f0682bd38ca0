//! Who may use a host, and what of it.

use std::fs;
use std::os::unix::fs::symlink;

use alongside::Cluster;
use alongside::ErrorKind::Denied;
use rustix::process::Signal;
use serde_json::json;

use super::background::Background;
use super::rig::{Host, TOKEN, connect, fails, host_command, probe, push};
use crate::rig::{alongside, finish};

#[test]
fn a_wrong_token_is_denied_and_no_token_is_ever_logged() {
    const WRONG: &str = "open-barley-0815";
    let mut host = Host::start("--listen tcp://127.0.0.1:0 --log-level trace");
    fails(Denied, Cluster::builder().token(WRONG).connect([&host.address]));
    let mut run = host.run("probe", "--json", &["bump()"]);
    let wrong = finish(run.env("ALONGSIDE_TOKEN", WRONG)).exits(1).says("the token is wrong");
    assert_eq!(wrong.outcomes(), json!(["denied"]));
    finish(run.env_remove("ALONGSIDE_TOKEN")).exits(1).says("needs a token");
    let right = finish(run.env("ALONGSIDE_TOKEN", TOKEN)).exits(0);

    host.process.signal(Signal::TERM);
    let log = host.process.finish().exits(0).says("the token is wrong");
    let all = format!("{wrong:?}{right:?}{log:?}");
    assert!(!all.contains(TOKEN) && !all.contains(WRONG), "{all}");
}

#[test]
fn files_give_the_token_and_the_certificates_for_tls() {
    let folder = tempfile::tempdir().unwrap();
    let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let [token, cert, key] = [
        ("token", "from-a-file\n".to_owned()),
        ("cert", made.cert.pem()),
        ("key", made.signing_key.serialize_pem()),
    ]
    .map(|(name, text)| {
        fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).display().to_string()
    });
    let host = Host::start(&format!(
        "--listen tls://127.0.0.1:0 --token-file {token} --tls-cert {cert} --tls-key {key}"
    ));
    let bump = |flags: &str| finish(&mut host.run("probe", flags, &["bump()"]));
    bump(&format!("--token-file {token} --tls-ca {cert}")).exits(0).prints("[1]");
    bump(&format!("--tls-ca {cert}")).exits(1).says("the token is wrong");
    bump(&format!("--token-file {token}")).says("certificate");
    let ps = ["ps", "--host", &host.address, "--token-file", &token, "--tls-ca", &cert];
    finish(&mut alongside(&ps)).exits(0).prints("DEVICE");
}

#[test]
fn controllers_whose_objects_have_one_uid_do_not_share_them() {
    let host = Host::start("");
    let flags = r#"--json --new probe("a")"#;
    let mut run = host.run("probe", flags, &["push(1)", "sleep(3600000)"]);
    let mut first = Background::start(&mut run);
    first.until_it_says("push");
    let mut second = Background::start(&mut run);
    second.until_it_says("push");
    let listed = host.ps();
    assert_eq!((listed.len(), &listed[0]["uid"]), (2, &listed[1]["uid"]));

    let third = finish(&mut host.run("probe", flags, &["push(3)", "log()"])).exits(0);
    assert_eq!(third.outcomes(), json!([[1], [[3]]]));
    assert_eq!(host.ps().len(), 2);
    assert_eq!(first.stderr(), "[device 0] construct a\n");
}

#[test]
fn closing_one_cluster_leaves_anothers_objects_alone() {
    let host = Host::start("");
    let clusters = [connect([&host]), connect([&host])];
    let probes = clusters.each_ref().map(probe);
    push(&probes[0]).and(push(&probes[1])).unwrap();
    clusters[0].close();
    assert_eq!(push(&probes[1]).unwrap(), [2]);
    assert_eq!(host.ps().len(), 1);
}

#[test]
fn objects_get_only_directories_beneath_those_that_the_host_allows() {
    let (shelf, secrets) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    fs::create_dir(shelf.path().join("inner")).unwrap();
    fs::write(shelf.path().join("inner/file"), "text").unwrap();
    symlink(secrets.path(), shelf.path().join("link")).unwrap();
    let (shelf, secrets) = (shelf.path().display(), secrets.path().display());
    let host = Host::start(&format!("--allow-read {shelf}"));
    let act = |flag: String, deed: &str| {
        let call = format!(r#"act({deed}("/d/file"))"#);
        finish(&mut host.run("unruly", &format!("--json {flag}"), &[&call])).outcomes()[0].clone()
    };

    assert_eq!(act(format!("--read-dir /d={shelf}/inner"), "read-file"), json!(["text"]));
    assert_eq!(act(format!("--write-dir /d={shelf}/inner"), "write-file"), "denied");
    for outside in [format!("{secrets}"), format!("{shelf}/link"), format!("{shelf}/..")] {
        assert_eq!(act(format!("--read-dir /d={outside}"), "read-file"), "denied");
    }
    assert_eq!(
        act(format!("--write-dir /d={}", host.path("").display()), "write-file"),
        json!([""])
    );
    assert_eq!(fs::read_to_string(host.path("file")).unwrap(), "written");
}

#[test]
fn a_host_that_allows_no_directory_gives_none() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().display();
    let _host = Background::start(&mut host_command(&format!("--listen unix:{path}/socket")));
    let flags =
        format!("--json --host unix:{path}/socket --connect-timeout 1m --read-dir /d={path}");
    assert_eq!(crate::rig::run("probe", &flags, &["bump()"]).outcomes(), json!(["denied"]));
}

#[test]
fn a_hosts_limits_hold_for_all_of_its_controllers_together() {
    let host = Host::start("--max-instances 1");
    let probe = probe(&connect([&host]));
    push(&probe).unwrap();
    let mut run = host.run("probe", "--json", &["bump()"]);
    assert_eq!(finish(&mut run).exits(1).outcomes(), json!(["limit"]));
    probe.close().unwrap();
    finish(&mut run).exits(0);
}
