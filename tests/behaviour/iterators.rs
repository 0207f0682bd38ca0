//! Methods that return iterators.

use alongside::{Array, ErrorKind, Object, Options, Result, per_device};
use serde::Deserialize;
use testkit::Rig;

use crate::samples::D0;

fn feed(rig: &Rig) -> Object {
    rig.guest("feed").class("feed").unwrap().create(()).unwrap()
}

fn ask(feed: &Object, method: &str) -> u64 {
    feed.on(D0).call(method, ()).wait().unwrap()
}

#[test]
fn each_item_is_made_of_all_devices_items_as_a_result_is() {
    #[derive(Deserialize)]
    struct Batch {
        step: Vec<u32>,
        rows: Array,
    }

    let rig = Rig::new(2);
    let feed = feed(&rig).on(rig.devices());
    // This gives one device's later streams other ids than the other's.
    let alone: Result<Vec<u64>> = feed.on(D0).iterate("numbers", (3,)).unwrap().collect();
    assert_eq!(alone.unwrap(), [0, 1, 2]);
    let both: Result<Vec<Vec<u64>>> = feed.iterate("numbers", (2,)).unwrap().collect();
    assert_eq!(both.unwrap(), [[0, 0], [1, 1]]);
    let batches: Vec<Batch> = feed.iterate("batches", (2,)).unwrap().map(Result::unwrap).collect();
    assert_eq!((batches.len(), &batches[1].step[..]), (2, &[1, 1][..]));
    assert_eq!(batches[1].rows.read().unwrap().as_slice::<u32>().unwrap(), [1, 0, 1, 1]);
    drop((batches, feed));
    rig.assert_empties();
}

#[test]
fn only_so_many_items_are_made_ahead_and_dropping_closes_the_iterator() {
    let rig = Rig::new(1);
    for ahead in [0, 3] {
        let feed = feed(&rig).on(D0);
        let mut items = feed.iterate::<u64>("numbers", (u64::MAX,)).unwrap().read_ahead(ahead);
        assert_eq!((items.next().unwrap().unwrap(), items.next().unwrap().unwrap()), (0, 1));
        assert_eq!((ask(&feed, "made"), ask(&feed, "open")), (2 + ahead as u64, 1));
        drop(items);
        assert_eq!(ask(&feed, "open"), 0);
    }
}

#[test]
fn an_ended_or_closed_stream_keeps_giving_none() {
    let rig = Rig::new(1);
    let feed = feed(&rig).on(D0);
    let next = |id: u64| feed.call::<Option<u64>>("numbers-alongside-next", (id,)).wait().unwrap();
    let _open = [1, 5].map(|count| feed.iterate::<u64>("numbers", (count,)).unwrap());
    assert_eq!([0, 1, 0, 0, 1].map(next), [Some(0), Some(0), None, None, Some(1)]);
    for id in [1, 1, 99] {
        feed.call::<()>("alongside-stream-close", (id,)).wait().unwrap();
    }
    assert_eq!(next(1), None);
}

#[test]
fn an_error_is_the_last_item_and_the_instance_lives() {
    let rig = Rig::new(2);
    let feed = feed(&rig).on(rig.devices());
    let mut items = feed.on(D0).iterate::<i32>("parse", ("7 x 8 9 10 11",)).unwrap();
    assert_eq!(items.next().unwrap().unwrap(), 7);
    assert_eq!(items.next().unwrap().unwrap_err().kind(), ErrorKind::GuestError);
    assert!(items.next().is_none());

    let error = feed.iterate::<Vec<i32>>("parse", (per_device(["1", ""]),)).unwrap_err();
    assert_eq!(error.guest_value::<String>().unwrap().unwrap(), "there are no words");
    assert_eq!(ask(&feed, "open"), 0);
    let error = feed.iterate::<u64>("made", ()).unwrap_err();
    assert_eq!(error.message(), "the method does not return an iterator");
}

#[test]
fn devices_that_end_at_different_items_are_an_error() {
    let rig = Rig::new(2);
    let feed = feed(&rig).on(rig.devices());
    for method in ["numbers", "batches"] {
        let items = feed.iterate::<alongside::Value>(method, (per_device([1, 3]),)).unwrap();
        let [first, second] = items.collect::<Vec<_>>().try_into().unwrap();
        assert!(first.is_ok());
        assert_eq!(
            second.unwrap_err().message(),
            "the iterator ended after 1 item on devices [0], but has more on devices [1]"
        );
    }
}

#[test]
fn a_stream_whose_instance_was_replaced_does_not_end_in_silence() {
    let rig = Rig::new(1);
    let component = rig.guest("feed").with_options(Options::new().fresh(true));
    let feed = component.class("feed").unwrap().create(()).unwrap().on(D0);
    let error = feed.iterate::<u64>("numbers", (3,)).unwrap().next().unwrap().unwrap_err();
    assert!(error.message().contains("a stream does not outlive its instance"), "{error}");
}
