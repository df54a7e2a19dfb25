import asyncio
import gc

import kopf

from userruntime.manager.informer import report_loop_error


async def test_only_the_errors_of_tasks_that_kopf_abandoned_stay_out_of_the_log(caplog):
    async def ours():
        raise KeyError("ours")

    asyncio.get_running_loop().set_exception_handler(report_loop_error)
    tasks = [asyncio.create_task(work) for work in (ours(), kopf.execute())]  # which has no cause
    await asyncio.wait(tasks)
    del tasks
    gc.collect()
    assert [repr(record.exc_info[1]) for record in caplog.records] == ["KeyError('ours')"]
