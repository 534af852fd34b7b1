//! Keys and signatures, with the `minisign` program as the judge.

use super::*;

/// Has minisign check the signature in a package.
fn minisign_verifies(vendor: &Vendor, package: &str, key: &str) {
    vendor.tool(&format!("tar xf {package}")).unwrap().success();
    let verify = format!("minisign -V -H -p {key} -m hubwright-package.json");
    if let Some(verified) = vendor.tool(&verify) {
        verified.success();
    }
}

#[test]
fn our_keys_sign_the_same_way_twice_and_minisign_agrees() {
    let Some(mut vendor) = Vendor::new() else {
        return;
    };
    let without = vendor.shell.run("package keygen --to key").exits(2);
    without.says("--no-password");
    vendor.shell = vendor.shell.env("HUBWRIGHT_KEY_PASSWORD", "open-sesame");
    vendor.shell.run("package keygen --to key").success();
    let again = vendor.shell.run("package keygen --to key").exits(2);
    again.says("never replaced");

    vendor
        .create("shop.yaml --to a.tar --sign-key key")
        .success();
    vendor
        .create("shop.yaml --to b.tar --sign-key key")
        .success();
    assert!(vendor.read("a.tar") == vendor.read("b.tar"));
    minisign_verifies(&vendor, "a.tar", "key.pub");
    let sign = "minisign -S -s key -m shop.yaml";
    if let Some(signed) = tool(&vendor.shell.stdin("open-sesame\n"), sign) {
        signed.success();
    }

    vendor.shell = vendor.shell.env("HUBWRIGHT_KEY_PASSWORD", "shut-sesame");
    let wrong = vendor
        .create("shop.yaml --to c.tar --sign-key key")
        .exits(2);
    wrong.says("wrong password").never_says("shut-sesame");
    vendor.shell = vendor.shell.without_env("HUBWRIGHT_KEY_PASSWORD");
    let none = vendor
        .create("shop.yaml --to c.tar --sign-key key")
        .exits(2);
    none.says("HUBWRIGHT_KEY_PASSWORD");
}

#[test]
fn the_keys_of_minisign_work_with_a_password_and_without() {
    let Some(mut vendor) = Vendor::new() else {
        return;
    };
    vendor.shell = vendor.shell.env("HUBWRIGHT_KEY_PASSWORD", "open-sesame");
    for (key, flag) in [("bare", "-W"), ("locked", "")] {
        let typing = vendor.shell.stdin("open-sesame\nopen-sesame\n");
        let generate = format!("minisign -G {flag} -s {key} -p {key}.pub");
        let Some(generated) = tool(&typing, &generate) else {
            return;
        };
        generated.success();
        let create = format!("shop.yaml --to shop.tar --sign-key {key}");
        vendor.create(&create).success();
        let inspect = format!("package inspect shop.tar --verify-key {key}.pub");
        vendor.shell.run(inspect).success().says("verified");
        minisign_verifies(&vendor, "shop.tar", &format!("{key}.pub"));
    }
}

#[test]
fn with_a_key_nothing_is_pushed_that_is_unsigned_changed_or_anothers() {
    let (Some(vendor), Some(site)) = (Vendor::with_package(), Registry::start()) else {
        return;
    };
    let shell = &vendor.shell;
    shell.run("package keygen --to key --no-password").success();
    shell
        .run("package keygen --to other --no-password")
        .success();
    vendor
        .create("shop.yaml --to signed.tar --sign-key key")
        .success();
    vendor
        .create("shop.yaml --to other.tar --sign-key other")
        .success();
    vendor.spoil("signed.tar", b"shop", "renamed.tar");
    vendor.spoil("signed.tar", b"example.test/db:1 on amd64", "layer.tar");

    let push = |file: &str| {
        let push = format!("package push {file} --image-registry {}", site.host);
        shell.run(format!("{push} --verify-key key.pub"))
    };
    assert_printed("unsigned", &push("shop.tar").exits(2));
    assert_printed("another-key", &push("other.tar").exits(2));
    assert_printed("signature-invalid", &push("renamed.tar").exits(2));
    push("layer.tar").exits(2).says("[package-damaged]");
    assert!(site.is_empty());
    push("signed.tar").success();

    let not_a_package = shell.run("render shop.yaml --verify-key key.pub").exits(2);
    not_a_package.says("is not a package");
    let secret = shell.run("render signed.tar --verify-key key").exits(2);
    secret.says("not a minisign public key");
    assert_printed(
        "signature-unchecked",
        &shell.run("images signed.tar").success(),
    );
}
