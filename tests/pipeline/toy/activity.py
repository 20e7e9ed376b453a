from uvos.activity.watching import watch


def run(job, settings, path, footage, threads):
    watch(job, path, footage, settings.resolution, lambda doubt: True)
