//! What every back end of a port must do. A back end's own tests call these, and they panic on a breach.
//!
//! Each check works under names of its own, so the store, bucket or queue need not be empty.

use std::time::Duration;

use bytes::Bytes;
use futures::future::join_all;
use leeward_core::time::Span;
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::time::{Instant, timeout};

use super::Condition::{Absent, Always, AtMost, Stamp};
use super::Written::{Done, Refused};
use super::{Blobs, Condition, Envelope, Item, Key, Query, Queue, Store, Write};

pub async fn store(store: &dyn Store) {
    items_come_back_exactly(store).await;
    conditions_decide_puts_and_deletes(store).await;
    a_repeated_put_is_done(store).await;
    one_of_many_racing_puts_wins(store).await;
    ranges_are_inclusive_and_in_byte_order(store).await;
    large_ranges_come_back_whole(store).await;
    many_keys_are_read_and_deleted(store).await;
    transactions_are_all_or_nothing(store).await;
}

fn unique(purpose: &str) -> String {
    format!("contract-{purpose}-{:016x}", rand::random::<u64>())
}

fn item(partition: &str, sort: &str, stamp: u64) -> Item {
    Item { key: Key::new(partition, sort), stamp, value: format!("{sort} at {stamp}").into() }
}

async fn put(store: &dyn Store, item: &Item) {
    assert_eq!(store.write(Write::Put(item.clone(), Always)).await.unwrap(), Done);
}

async fn items_come_back_exactly(store: &dyn Store) {
    let partition = unique("items");
    let items = [
        Item { value: Bytes::new(), ..item(&partition, "empty", 0) },
        Item { value: (0..=u8::MAX).collect(), ..item(&partition, "binary", i64::MAX as u64) },
        Item { value: vec![7; Item::MAX_BYTES].into(), ..item(&partition, "largest", 1) },
        item(&partition, "ünï/çødé '\"%_#\0\n🙂", 2),
        item(&format!("{partition:p<2048}"), &"s".repeat(1024), 3),
    ];
    for item in items {
        assert_eq!(store.get(&item.key).await.unwrap(), None);
        put(store, &item).await;
        assert!(store.get(&item.key).await.unwrap().as_ref() == Some(&item), "{:?} changed", item.key);
    }
}

async fn conditions_decide_puts_and_deletes(store: &dyn Store) {
    let partition = unique("conditions");
    let cases: [(Condition, bool, bool); 7] = [
        // The condition; whether it holds on no item; whether it holds on one with the stamp 10.
        (Always, true, true),
        (Absent, true, false),
        (Stamp(10), false, true),
        (Stamp(9), false, false),
        (AtMost(9), true, false),
        (AtMost(10), true, true),
        (AtMost(100), true, true),
    ];
    for (condition, on_absent, on_present) in cases {
        for (present, holds) in [(false, on_absent), (true, on_present)] {
            for deletes in [false, true] {
                let sort = format!("{condition:?}, present: {present}, deletes: {deletes}");
                let before = present.then(|| item(&partition, &sort, 10));
                if let Some(before) = &before {
                    put(store, before).await;
                }
                let key = Key::new(&partition, &sort);
                let after = (!deletes).then(|| item(&partition, &sort, 20));
                let write = match after.clone() {
                    Some(after) => Write::Put(after, condition),
                    None => Write::Delete(key.clone(), condition),
                };
                assert_eq!(store.write(write).await.unwrap(), if holds { Done } else { Refused }, "{sort}");
                assert_eq!(store.get(&key).await.unwrap(), if holds { after } else { before }, "{sort}");
            }
        }
    }
}

async fn a_repeated_put_is_done(store: &dyn Store) {
    let partition = unique("repeats");
    for (stamp, condition) in [(1, Absent), (2, Stamp(1)), (3, AtMost(2))] {
        let item = item(&partition, "key", stamp);
        for _ in 0..2 {
            assert_eq!(store.write(Write::Put(item.clone(), condition)).await.unwrap(), Done);
        }
        assert_eq!(store.get(&item.key).await.unwrap(), Some(item));
    }
}

async fn one_of_many_racing_puts_wins(store: &dyn Store) {
    let partition = unique("race");
    let puts = (0..16).map(|stamp| store.write(Write::Put(item(&partition, "key", stamp), Absent)));
    let outcomes = join_all(puts).await.into_iter().map(Result::unwrap);
    let winners: Vec<u64> =
        (0..).zip(outcomes).filter(|(_, it)| *it == Done).map(|(stamp, _)| stamp).collect();
    let stored = store.get(&Key::new(partition, "key")).await.unwrap().unwrap();
    assert_eq!(winners, [stored.stamp]);
}

async fn ranges_are_inclusive_and_in_byte_order(store: &dyn Store) {
    let partition = unique("ranges");
    // The last two are the other way round in UTF-16.
    let sorts = ["10", "9", "B", "a", "a/1", "a/2", "a/🙂", "a0", "é", "\u{ff5e}", "🙂"];
    for sort in sorts.iter().rev() {
        put(store, &item(&partition, sort, 1)).await;
    }
    put(store, &item(&format!("{partition}-neighbour"), "a", 1)).await;

    let range = |from: Option<&str>, to: Option<&str>| Query {
        from: from.map(Into::into),
        to: to.map(Into::into),
        ..Query::all(&partition)
    };
    let cases = [
        (range(None, None), &sorts[..]),
        (range(Some("a"), None), &sorts[3..]),
        (range(None, Some("a")), &sorts[..4]),
        (range(Some("9"), Some("a/1")), &sorts[1..5]),
        (range(Some("A"), Some("Z")), &sorts[2..3]),
        (range(Some("a"), Some("a")), &sorts[3..4]),
        (range(Some("b"), Some("a")), &[]),
        (Query::prefix(&partition, "a/"), &sorts[4..7]),
        (Query::prefix(&partition, ""), &sorts[..]),
        (Query::all(unique("nothing")), &[]),
    ];
    for (range, sorts) in cases {
        for descending in [false, true] {
            for limit in [None, Some(0), Some(2), Some(usize::MAX)] {
                let mut expected: Vec<_> = sorts.iter().map(|sort| item(&partition, sort, 1)).collect();
                if descending {
                    expected.reverse();
                }
                expected.truncate(limit.unwrap_or(usize::MAX));
                let query = Query { descending, limit, ..range.clone() };
                assert_eq!(store.query(&query).await.unwrap(), expected, "{query:?}");
                assert_eq!(store.count(&query).await.unwrap(), expected.len(), "{query:?}");
            }
        }
    }
}

/// DynamoDB ends a page at a megabyte.
async fn large_ranges_come_back_whole(store: &dyn Store) {
    let partition = unique("pages");
    let large = |digit: u8| Item {
        value: vec![digit; Item::MAX_BYTES].into(),
        ..item(&partition, &digit.to_string(), 1)
    };
    let items: Vec<_> = (0..9).map(large).collect();
    join_all(items.iter().map(|item| put(store, item))).await;
    for (limit, count) in [(None, 9), (Some(6), 6)] {
        let query = Query { limit, ..Query::all(&partition) };
        assert!(store.query(&query).await.unwrap() == items[..count], "{query:?}");
        assert_eq!(store.count(&query).await.unwrap(), count);
    }
}

/// DynamoDB reads 100 keys in a call and deletes 25, and refuses a key that repeats.
async fn many_keys_are_read_and_deleted(store: &dyn Store) {
    let partition = unique("many");
    let items: Vec<_> = (0..120).map(|number| item(&partition, &format!("{number:03}"), number)).collect();
    for some in items.chunks(20) {
        let puts = some.iter().map(|item| Write::Put(item.clone(), Always)).collect();
        assert_eq!(store.transact(puts).await.unwrap(), Done);
    }
    let mut expected: Vec<_> = items.iter().rev().cloned().map(Some).collect();
    expected.insert(1, Some(items[119].clone()));
    expected.insert(50, None);
    let missing = Key::new(&partition, "missing");
    let keys: Vec<_> =
        expected.iter().map(|item| item.as_ref().map_or(&missing, |item| &item.key).clone()).collect();
    assert_eq!(store.get_many(&keys).await.unwrap(), expected);
    assert_eq!(store.get_many(&[]).await.unwrap(), []);

    store.delete_many(Vec::new()).await.unwrap();
    store.delete_many(keys[..keys.len() - 1].to_vec()).await.unwrap();
    assert_eq!(store.query(&Query::all(partition)).await.unwrap(), items[..1]);
}

async fn transactions_are_all_or_nothing(store: &dyn Store) {
    let (partition, other) = (unique("transactions"), unique("transactions"));
    let (first, second, old) = (item(&partition, "a", 1), item(&other, "b", 2), item(&partition, "c", 3));
    put(store, &old).await;
    let keys = [first.key.clone(), second.key.clone(), old.key.clone()];
    let writes = |first: &Item, last| {
        vec![
            Write::Put(first.clone(), Absent),
            Write::Put(second.clone(), Absent),
            Write::Delete(old.key.clone(), last),
        ]
    };

    assert_eq!(store.transact(writes(&first, Stamp(4))).await.unwrap(), Refused);
    assert_eq!(store.get_many(&keys).await.unwrap(), [None, None, Some(old.clone())]);

    let rival = item(&partition, "a", 9);
    for (attempt, outcome) in [(&first, Done), (&first, Done), (&rival, Refused)] {
        assert_eq!(store.transact(writes(attempt, Stamp(3))).await.unwrap(), outcome);
        assert_eq!(store.get_many(&keys).await.unwrap(), [Some(first.clone()), Some(second.clone()), None]);
    }

    let most = (0..25).map(|number| Write::Put(item(&other, &format!("most{number}"), 1), Absent));
    assert_eq!(store.transact(most.collect()).await.unwrap(), Done);
    assert_eq!(store.count(&Query::prefix(other, "most")).await.unwrap(), 25);
}

pub async fn blobs(blobs: &dyn Blobs) {
    blobs_come_back_exactly(blobs).await;
    a_range_gives_the_part_that_exists(blobs).await;
    deleting_a_folder_spares_its_neighbours(blobs).await;
}

async fn blobs_come_back_exactly(blobs: &dyn Blobs) {
    let name = format!("{}/Deep_er/a-1.bin", unique("blobs"));
    assert_eq!(blobs.get(&name).await.unwrap(), None);
    assert!(!blobs.exists(&name).await.unwrap());
    for length in [3_000_000, 10, 0] {
        let bytes: Bytes = (0..=u8::MAX).cycle().take(length).collect();
        blobs.put(&name, bytes.clone()).await.unwrap();
        assert!(blobs.get(&name).await.unwrap() == Some(bytes), "a blob of {length} bytes changed");
        assert!(blobs.exists(&name).await.unwrap());
    }
}

async fn a_range_gives_the_part_that_exists(blobs: &dyn Blobs) {
    let name = unique("ranges");
    assert_eq!(blobs.get_range(&name, 0..5).await.unwrap(), None);
    blobs.put(&name, "0123456789".into()).await.unwrap();
    let cases =
        [(0..10, "0123456789"), (2..5, "234"), (8..u64::MAX, "89"), (3..3, ""), (10..20, ""), (50..60, "")];
    for (range, expected) in cases {
        assert_eq!(blobs.get_range(&name, range.clone()).await.unwrap(), Some(expected.into()), "{range:?}");
    }
}

async fn deleting_a_folder_spares_its_neighbours(blobs: &dyn Blobs) {
    let root = unique("folders");
    let cases = [("a/1", false), ("a/b/2", false), ("a", true), ("ab/3", true), ("a.txt", true)];
    for (name, _) in cases {
        blobs.put(&format!("{root}/{name}"), name.into()).await.unwrap();
    }
    assert!(!blobs.exists(&root).await.unwrap(), "a folder is not a blob");
    for _ in 0..2 {
        blobs.delete_folder(&format!("{root}/a")).await.unwrap();
    }
    for (name, stays) in cases {
        let found = blobs.get(&format!("{root}/{name}")).await.unwrap();
        assert_eq!(found, stays.then(|| name.into()), "{name}");
    }
}

/// The caller passes each body that the queue delivers on to `delivered`.
///
/// The port allows loss and disorder, but a healthy back end has neither.
pub async fn queue(queue: &dyn Queue, mut delivered: UnboundedReceiver<String>) {
    let mut receive = async |count: usize| {
        let mut bodies = Vec::new();
        while bodies.len() < count {
            let body = timeout(Duration::from_secs(60), delivered.recv()).await;
            bodies.push(body.ok().flatten().expect("a message was not delivered"));
        }
        bodies
    };
    let group = format!("{} with spaces, ünïçødé and {}", unique("group"), "length ".repeat(100));
    let envelope = |body: &str| Envelope { group: group.clone(), body: body.to_owned() };

    queue.send(Vec::new()).await.unwrap();
    queue.send_later(Vec::new()).await.unwrap();

    // More messages, and more bytes, than SQS takes in one call.
    let mut bodies: Vec<_> = (0..25).map(|number| format!("{{\"é🙂\":{number}}}")).collect();
    bodies.extend(["twin".to_owned(), "twin".to_owned()]);
    bodies.extend((0..6).map(|digit| digit.to_string().repeat(Envelope::MAX_BYTES)));
    queue.send(bodies.iter().map(|body| envelope(body)).collect()).await.unwrap();
    let mut received = receive(bodies.len()).await;
    received.sort();
    bodies.sort();
    assert!(received == bodies, "the bodies changed on their way");

    let sent = Instant::now();
    let delay = Span::millis(1500);
    queue
        .send_later(vec![(delay, envelope("later")), (Span::millis(-5), envelope("overdue"))])
        .await
        .unwrap();
    let mut received = receive(2).await;
    assert!(sent.elapsed() >= delay.as_duration(), "a delayed message came early");
    received.sort();
    assert_eq!(received, ["later", "overdue"]);
}
