//! What all queues of the backend share.

use crate::device::users::AllCounterUsers;
use crate::hsa::app_signals::AppSignals;
use crate::hsa::collector_link::CollectorLink;
use crate::hsa::kernels::Kernels;
use crate::runtime::rocr::Rocr;

pub struct Session {
    pub rocr: &'static Rocr,
    pub counter_users: &'static AllCounterUsers,
    pub ticks_per_second: u64,
    pub kernels: Kernels,
    pub app_signals: AppSignals,
    pub collector: CollectorLink,
}
